#include "broker/gateways/grpc/call_plan.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/common/request_options.h"
#include "broker/gateways/grpc/metadata.h"
#include "codegen/call_rules.h"
#include "rpc/wire/names.h"
#include "waybill/options.pb.h"

namespace waybill::plain_grpc {
namespace {

namespace pb = google::protobuf;

constexpr const char* kDefaultSource = "grpc";

absl::StatusOr<std::string> MethodIn(const std::string& path) {
  if (path.starts_with('/') && wire::CheckMethodName(path.substr(1)).ok()) return path.substr(1);
  return absl::UnimplementedError(wire::Quoted(path) + " is no method's path: write /package.Service/Method");
}

// Unlike in a generated proxy, the return type does not count. A gRPC client takes OK to mean that the
// handler ran, so only an explicit option may change that.
Delivery DeclaredDelivery(const pb::MethodDescriptor& rpc) {
  DeliveryRule::Value rule = rpc.options().GetExtension(waybill::method).delivery();
  if (rule == DeliveryRule::DEFAULT)
    rule = rpc.service()->options().GetExtension(waybill::service).delivery();
  if (rule == DeliveryRule::PERSISTENT) return Delivery::kPersistent;
  return rule == DeliveryRule::TRANSIENT ? Delivery::kTransient : Delivery::kDirect;
}

// Without a schema the call still goes ahead: the receiver may never have run, or may offer no reflection.
absl::Status FindMethod(gateway::Gateway& gateway, CallPlan& plan) {
  auto schema = gateway.SchemaOf(plan.account, plan.to);
  if (!schema.ok()) return absl::IsNotFound(schema.status()) ? absl::OkStatus() : schema.status();
  plan.descriptor = (*schema)->FindMethod(plan.method).value_or(nullptr);
  if (plan.descriptor != nullptr) plan.schema = *std::move(schema);
  return absl::OkStatus();
}

absl::Status ChooseRules(const gateway::RequestOptions& request_options, CallPlan& plan) {
  bool one_way = false;
  Delivery declared = Delivery::kDirect;
  if (const pb::MethodDescriptor* rpc = plan.descriptor) {
    const absl::StatusOr<codegen::CallRules> rules = codegen::CallRulesOf(*rpc);
    if (!rules.ok()) return rules.status();
    one_way = rules->one_way;
    declared = rules->workflow || rules->signal ? Delivery::kPersistent : DeclaredDelivery(*rpc);
    plan.streaming = static_cast<Streaming>(rules->streaming);
    // A service's option does not apply to its streaming methods.
    if (plan.streaming != Streaming::kNone && rules->delivery == codegen::Delivery::kDirect)
      declared = Delivery::kDirect;
  }
  plan.options.delivery = request_options.options.delivery.value_or(declared);
  plan.waits_for_result = request_options.waits_for_result.value_or(!one_way);
  plan.has_result = plan.waits_for_result || !one_way;
  return absl::OkStatus();
}

absl::Status ChooseResumption(const gateway::RequestOptions& request_options, CallPlan& plan) {
  if (!request_options.stream && !request_options.after) return absl::OkStatus();
  plan.stream = request_options.stream;
  plan.after = request_options.after.value_or(0);
  if (plan.stream) {
    plan.options.delivery = Delivery::kPersistent;
    if (plan.descriptor == nullptr) plan.streaming = Streaming::kServer;
  }
  if (plan.streaming != Streaming::kServer || plan.is_direct())
    return absl::InvalidArgumentError(
        "waybill-stream and waybill-after are for persistent server-streaming calls");
  if (plan.after > 0 && !plan.stream && plan.options.idempotency_key.empty())
    return absl::InvalidArgumentError("this would be a new call; name the earlier one in waybill-stream");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<CallPlan> PlanCall(gateway::Gateway& gateway, const transport::IncomingCall& incoming) {
  const gateway::Credentials credentials = CredentialsOf(incoming);
  absl::StatusOr<core::Account> account = gateway.Authenticate(credentials);
  if (!account.ok()) return account.status();
  const absl::StatusOr<std::string> name = MethodIn(incoming.method());
  if (!name.ok()) return name.status();
  const transport::IncomingCall::Metadata metadata = incoming.metadata();
  const absl::StatusOr<gateway::RequestOptions> request_options = gateway::ReadRequestOptions(metadata);
  if (!request_options.ok()) return request_options.status();
  absl::StatusOr<Headers> headers = HeadersOf(metadata);
  if (!headers.ok()) return headers.status();
  const absl::StatusOr<Address> to =
      request_options->to ? *request_options->to : gateway.Locate(name->substr(0, name->find('/')));
  if (!to.ok()) return to.status();

  CallPlan plan{.account = *std::move(account),
                .source = request_options->as.empty() ? kDefaultSource : request_options->as,
                .to = *to,
                .method = *name,
                .options = request_options->options};
  plan.options.headers.merge(*headers);
  if (absl::Status found = FindMethod(gateway, plan); !found.ok()) return found;
  if (absl::Status chosen = ChooseRules(*request_options, plan); !chosen.ok()) return chosen;
  if (absl::Status chosen = ChooseResumption(*request_options, plan); !chosen.ok()) return chosen;
  if (plan.is_direct())
    gateway.PassOnAuthorization(plan.account, credentials.authorization, plan.options.headers);
  return plan;
}

absl::Status AddKeyAndTenant(const std::string& request, CallPlan& plan) {
  if (plan.descriptor == nullptr) return absl::OkStatus();
  const absl::StatusOr<codegen::CallRules> rules = codegen::CallRulesOf(*plan.descriptor);
  if (!rules.ok()) return rules.status();
  // A direct stream would hold its key for as long as it is open.
  const bool takes_key = plan.streaming == Streaming::kNone || !plan.is_direct();
  const bool needs_key = takes_key && rules->key_field != nullptr && plan.options.key.empty();
  const bool needs_tenant = rules->tenant_field != nullptr && plan.options.tenant.empty();
  if (!needs_key && !needs_tenant) return absl::OkStatus();
  const std::unique_ptr<pb::Message> parsed = plan.schema->New(*plan.descriptor->input_type());
  if (!parsed->ParsePartialFromString(request))
    return absl::InvalidArgumentError(absl::StrCat("the request is not a valid ", parsed->GetTypeName()));
  if (needs_key) plan.options.key = codegen::KeyOf(*parsed, *rules);
  if (needs_tenant) plan.options.tenant = codegen::TenantOf(*parsed, *rules);
  return codegen::CheckRunKey(*rules, plan.options.key);
}

absl::Status NotUnary(const CallPlan& plan, const std::string& evidence) {
  const char* why = plan.descriptor != nullptr ? "its schema says that the method is unary"
                                               : "the broker needs the method's schema to carry a stream, "
                                                 "from the server's reflection or `waybill schema add`";
  return absl::UnimplementedError(absl::StrCat("the call of ", plan.method, " ", evidence, ", but ", why));
}

absl::Status NoRequestError(absl::Duration waited) {
  return absl::DeadlineExceededError("no request has come in " + absl::FormatDuration(waited));
}

}  // namespace waybill::plain_grpc
