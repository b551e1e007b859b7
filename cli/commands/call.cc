#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "cli/call_flags.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/replies.h"
#include "cli/stored_replies.h"
#include "cli/stream_call.h"
#include "codegen/call_rules.h"
#include "codegen/generate.h"
#include "rpc/client/gateway_api.h"
#include "rpc/client/gateway_feeds.h"
#include "view/payloads.h"
#include "view/schema.h"

namespace waybill::cli::call_command {
namespace {

namespace pb = google::protobuf;

constexpr Option<std::string> kMethod{"METHOD", ReadMethod, "As in pkg.Service/Method"};
constexpr Option<std::string> kRequest{
    "JSON", ReadText, "The request (default: standard input, where a stream has one on each line)"};
constexpr Option<std::string> kProto{"--proto FILE", ReadNonEmpty,
                                     "Take the schema from this file, not from the broker"};
constexpr Option<std::string> kImportDir{"-I DIR", ReadNonEmpty, "A folder in which to look for imports"};
constexpr Switch kNoWait{"--no-wait", "Print the id once the call is accepted, for `waybill result`"};

// A call that is ready to be made.
struct TypedCall {
  const pb::MethodDescriptor* method;
  codegen::CallRules rules;
  // Null if the requests are the lines of standard input.
  std::unique_ptr<pb::Message> request;
};

absl::StatusOr<std::unique_ptr<view::Schema>> ParseSchema(const codegen::ProtoFiles& protos) {
  const absl::StatusOr<codegen::ParsedSchema> parsed = codegen::ParseProtoFiles(protos);
  if (!parsed.ok()) return NoteAllButLast(parsed.status());
  Warn(parsed->warnings);
  return view::Schema::Decode(parsed->descriptor_set);
}

absl::StatusOr<std::unique_ptr<view::Schema>> LoadSchema(const Arguments& arguments, const Client& client) {
  if (view::IsBuiltInMethod(arguments.Get(kMethod))) return view::Schema::BuiltIn();
  if (arguments.Has(kProto)) return ParseSchema({arguments.All(kProto), arguments.All(kImportDir)});
  absl::StatusOr<std::unique_ptr<view::Schema>> schema =
      view::Schema::Fetch(Admin(client), arguments.Get(kAddress));
  if (!absl::IsNotFound(schema.status())) return schema;
  return WithAdvice(schema.status(), "if the service has never run, give its schema with --proto FILE");
}

absl::StatusOr<std::string> RequestJson(const Arguments& arguments, const pb::Descriptor& type) {
  const std::optional<std::string> given = arguments.Find(kRequest);
  if (!given && type.field_count() == 0) return "{}";
  absl::StatusOr<std::string> json = given.value_or("");
  if (given == "-" || (!given && !InputIsTerminal())) json = ReadAllInput();
  if (!json.ok()) return json;
  if (absl::Status utf8 = DropByteOrderMark(*json); !utf8.ok()) return utf8;
  if (!absl::StripAsciiWhitespace(*json).empty()) return json;
  return UsageError(absl::StrCat("give the ", type.full_name(),
                                 " as JSON, in an argument or on standard input; {} is an empty one"));
}

absl::StatusOr<TypedCall> Prepare(const Arguments& arguments, view::Schema& schema) {
  const absl::StatusOr<const pb::MethodDescriptor*> found = schema.FindMethod(arguments.Get(kMethod));
  if (!found.ok()) return found.status();
  const pb::MethodDescriptor& method = **found;
  const absl::StatusOr<codegen::CallRules> rules = codegen::CallRulesOf(method);
  if (!rules.ok()) return rules.status();
  if (method.client_streaming() && arguments.Find(kRequest).value_or("-") == "-")
    return TypedCall{.method = &method, .rules = *rules, .request = nullptr};
  const absl::StatusOr<std::string> json = RequestJson(arguments, *method.input_type());
  if (!json.ok()) return json.status();
  absl::StatusOr<std::unique_ptr<pb::Message>> request = schema.FromJson(*method.input_type(), *json);
  if (!request.ok()) return request.status();
  return TypedCall{.method = &method, .rules = *rules, .request = *std::move(request)};
}

// As with a proxy's post(), a direct method goes as persistent when nobody waits for it.
Delivery DeliveryOf(const codegen::CallRules& rules, bool waits) {
  if (rules.delivery == codegen::Delivery::kTransient) return Delivery::kTransient;
  return rules.delivery == codegen::Delivery::kDirect && waits ? Delivery::kDirect : Delivery::kPersistent;
}

absl::StatusOr<RawCall> RawCallOf(const Arguments& arguments, const std::string& method,
                                  const TypedCall& typed) {
  absl::StatusOr<std::string> payload = gateway_api::EncodePayload(*typed.request);
  if (!payload.ok()) return payload.status();
  return RawCall{.method = method,
                 .payload = *std::move(payload),
                 .wants_result = !typed.rules.one_way,
                 .delivery = DeliveryOf(typed.rules, /*waits=*/!arguments.Has(kNoWait))};
}

// It does not ask for the result, so a failure stays an unseen dead letter until someone fetches it.
absl::Status SendAndPrintId(const Arguments& arguments, const Client& client, RawCall raw,
                            const CallOptions& options) {
  const auto call = gateway_api::PendingCall::Start(client, arguments.Get(kAddress), std::move(raw), options,
                                                    gateway_api::WaitFor::kAcceptance);
  const absl::StatusOr<MessageId> id = call.AwaitAcceptance(TimeoutOf(arguments));
  if (id.ok()) PrintId(*id, arguments.Has(kJson));
  return id.status();
}

absl::Status AwaitReply(const Arguments& arguments, const Call<std::string>& call, view::Schema& schema,
                        const pb::Descriptor& type) {
  const absl::StatusOr<std::string> reply = call.Result(TimeoutOf(arguments));
  if (reply.ok()) PrintReply(call.id(), {*reply, schema.ToJson(type, *reply)}, arguments.Has(kJson));
  return reply.status();
}

absl::Status RunDurableStream(const Arguments& arguments, const Client& client, view::Schema& schema,
                              const TypedCall& typed, CallOptions options) {
  const std::string method = arguments.Get(kMethod);
  absl::StatusOr<RawCall> raw = RawCallOf(arguments, method, typed);
  if (!raw.ok()) return raw.status();
  if (options.key.empty()) options.key = codegen::KeyOf(*typed.request, typed.rules);
  if (options.tenant.empty()) options.tenant = codegen::TenantOf(*typed.request, typed.rules);
  const absl::StatusOr<MessageId> id =
      gateway_api::PendingCall::Start(client, arguments.Get(kAddress),
                                      gateway_api::WithStoredReplies(*std::move(raw)), options,
                                      gateway_api::WaitFor::kAcceptance)
          .AwaitAcceptance(TimeoutOf(arguments));
  if (!id.ok()) return CloseAfterFailure(client, id.status());
  if (arguments.Has(kNoWait)) {
    PrintId(*id, arguments.Has(kJson));
    return absl::OkStatus();
  }
  Note("the call's id is " + id->ToString());
  return PrintStoredReplies(arguments, client, *id, /*after=*/0, /*peeks=*/false,
                            {&schema, typed.method->output_type()});
}

absl::Status RunStream(const Arguments& arguments, const Client& client, view::Schema& schema,
                       const TypedCall& typed, CallOptions options) {
  StreamPlan plan{.to = arguments.Get(kAddress),
                  .name = arguments.Get(kMethod),
                  .method = typed.method,
                  .streaming = static_cast<Streaming>(typed.rules.streaming),
                  .options = std::move(options),
                  .json = arguments.Has(kJson)};
  if (plan.options.delivery.value_or(DeliveryOf(typed.rules, /*waits=*/!arguments.Has(kNoWait))) !=
      Delivery::kDirect) {
    if (plan.streaming == Streaming::kServer)
      return RunDurableStream(arguments, client, schema, typed, plan.options);
    return UsageError(plan.name + " streams its requests, so the call must be direct and wait for its end");
  }
  plan.options.timeout = arguments.Find(kTimeout);
  if (typed.request) {
    absl::StatusOr<std::string> request = gateway_api::EncodePayload(*typed.request);
    if (!request.ok()) return request.status();
    plan.request = *std::move(request);
    if (plan.options.tenant.empty()) plan.options.tenant = codegen::TenantOf(*typed.request, typed.rules);
  }
  return CallStream(client, schema, std::move(plan));
}

absl::Status Run(const Arguments& arguments) {
  absl::StatusOr<CallOptions> options = CallOptionsOf(arguments);
  if (!options.ok()) return options.status();
  if (arguments.Has(kNoWait) && options->delivery == Delivery::kDirect) {
    return UsageError("a direct call cannot outlive its caller; leave out --no-wait or --delivery direct");
  }
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const absl::StatusOr<std::unique_ptr<view::Schema>> schema = LoadSchema(arguments, *client);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<TypedCall> typed = Prepare(arguments, **schema);
  if (!typed.ok()) return typed.status();
  if (typed->rules.streaming != codegen::Streaming::kNone)
    return RunStream(arguments, *client, **schema, *typed, *options);

  const std::string method = arguments.Get(kMethod);
  absl::StatusOr<RawCall> raw = RawCallOf(arguments, method, *typed);
  if (!raw.ok()) return raw.status();
  if (options->key.empty()) options->key = codegen::KeyOf(*typed->request, typed->rules);
  if (absl::Status keyed = codegen::CheckRunKey(typed->rules, options->key); !keyed.ok()) return keyed;
  if (options->tenant.empty()) options->tenant = codegen::TenantOf(*typed->request, typed->rules);
  const bool is_direct = options->delivery.value_or(raw->delivery) == Delivery::kDirect;
  const absl::Status outcome =
      typed->rules.one_way || arguments.Has(kNoWait)
          ? SendAndPrintId(arguments, *client, *std::move(raw), *options)
          : AwaitReply(arguments, client->Start(arguments.Get(kAddress), *std::move(raw), *options), **schema,
                       *typed->method->output_type());
  return outcome.ok() ? outcome : CloseAfterFailure(*client, outcome, is_direct);
}

}  // namespace

Command Definition() {
  return {.name = "call",
          .summary = "Call a method with a JSON request; print the reply, or a one-way call's id",
          .examples = {R"(waybill call Mail sample.Mail/IsValidPhone '{"number": "+15550100"}')",
                       "waybill call Mail sample.Mail/SendSms --proto mail.proto --delay 5m < sms.json",
                       R"(waybill call Mail sample.Mail/Render '{"text": "Invoice 7"}' --no-wait)",
                       "waybill call Mail waybill.Instance/Ping"},
          .parameters = WithCallFlags({Required(kAddress), Required(kMethod), kRequest, Repeated(kProto),
                                       Repeated(kImportDir), kNoWait}),
          .run = Run};
}

}  // namespace waybill::cli::call_command
