#include "view/schema.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "codegen/encoded_schema.h"
#include "codegen/protobuf_version.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "rpc/wire/names.h"
#include "waybill/builtin.pb.h"

namespace waybill::view {
namespace {

namespace pb = google::protobuf;

constexpr std::string_view kBuiltInService = "waybill.Instance";

// The end of an error about an unknown name: the nearest known one, or else all of them.
std::string Hint(std::string_view name, const std::vector<std::string>& known) {
  if (std::string nearest = wire::DidYouMean(name, known); !nearest.empty()) return nearest;
  return known.empty() ? "; there are none" : absl::StrCat("; there are: ", absl::StrJoin(known, ", "));
}

const pb::FieldDescriptor* FindField(const pb::Descriptor& type, const std::string& name) {
  for (int i = 0; i < type.field_count(); ++i) {
    if (type.field(i)->name() == name || type.field(i)->json_name() == name) return type.field(i);
  }
  return nullptr;
}

absl::Status UnknownField(const pb::Descriptor& type, const std::string& name) {
  std::vector<std::string> known;
  known.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) known.emplace_back(type.field(i)->name());
  return absl::InvalidArgumentError(
      absl::StrCat("no field ", wire::Quoted(name), " in ", type.full_name(), Hint(name, known)));
}

// Protocol Buffers refuses an unknown field too, but does not say which message type lacks it.
absl::Status CheckFieldNames(const pb::Value& value, const pb::Descriptor* type) {
  // The well-known types have JSON forms of their own.
  if (type == nullptr || type->file()->package() == "google.protobuf") return absl::OkStatus();
  absl::Status status;
  for (const pb::Value& item : value.list_value().values()) status.Update(CheckFieldNames(item, type));
  for (const auto& [name, member] : value.struct_value().fields()) {
    const pb::FieldDescriptor* field =
        type->map_value() != nullptr ? type->map_value() : FindField(*type, name);
    status.Update(field == nullptr ? UnknownField(*type, name)
                                   : CheckFieldNames(member, field->message_type()));
  }
  return status;
}

// Protocol Buffers follows a syntax error with an excerpt, and a line whose caret points into that.
std::string OnOneLine(const std::string& error) {
  const size_t excerpt = error.find('\n') + 1;
  const size_t pointer = error.rfind('\n') + 1;
  std::string what(absl::StripPrefix(error.substr(0, excerpt - 1), ":"));
  // Newer releases of Protocol Buffers scatter spaces through the text.
  absl::RemoveExtraAsciiWhitespace(&what);
  if (excerpt == pointer || !error.ends_with('^')) return what;
  const size_t place = excerpt + (error.size() - 1 - pointer);
  if (place + 1 >= pointer) return what;
  return absl::StrCat(what, " Found ", wire::Quoted(error.substr(place, pointer - 1 - place)));
}

absl::Status ExplainBadJson(const std::string& json, const pb::Descriptor& type, const std::string& why) {
  pb::Value value;
  const bool is_json = pb::util::JsonStringToMessage(json, &value).ok();
  if (absl::Status names = CheckFieldNames(value, &type); is_json && !names.ok()) return names;
  return absl::InvalidArgumentError(
      absl::StrCat("the request is not ", is_json ? absl::StrCat("a valid ", type.full_name()) : "JSON", ": ",
                   OnOneLine(why)));
}

}  // namespace

absl::StatusOr<std::string> ProtoJson(const pb::Message& message) {
  pb::util::JsonPrintOptions options;
#if WAYBILL_OLD_PROTOBUF
  options.always_print_primitive_fields = true;
#else
  options.always_print_fields_with_no_presence = true;
#endif
  options.preserve_proto_field_names = true;
  std::string json;
  const auto printed = pb::util::MessageToJsonString(message, &json, options);
  if (!printed.ok()) return absl::InternalError("cannot write JSON: " + printed.ToString());
  return json;
}

bool IsBuiltInMethod(std::string_view name) { return name.substr(0, name.find('/')) == kBuiltInService; }

absl::StatusOr<std::unique_ptr<Schema>> Schema::Decode(std::string_view descriptor_set) {
  std::unique_ptr<Schema> schema(new Schema);
  const auto files = codegen::DecodeSchema(descriptor_set, schema->pool_);
  if (!files.ok()) return files.status();
  for (const pb::FileDescriptor* file : *files) {
    for (int i = 0; i < file->service_count(); ++i)
      schema->services_.emplace_back(file->service(i)->full_name());
  }
  return schema;
}

absl::StatusOr<std::unique_ptr<Schema>> Schema::Fetch(const Admin& admin, const Address& address,
                                                      const std::string& node) {
  admin::Request request;
  request.set_node(node);
  request.mutable_schema()->set_address(address.ToString());
  const absl::StatusOr<admin::Response> response = admin.Ask(std::move(request));
  if (!response.ok()) return response.status();
  return Hosted(response->schema());
}

absl::StatusOr<std::unique_ptr<Schema>> Schema::Hosted(const wire::Schema& hosted) {
  absl::StatusOr<std::unique_ptr<Schema>> schema = Decode(hosted.files());
  if (!schema.ok()) return schema;
  // The files may declare more services than the application hosts.
  (*schema)->services_.clear();
  for (const wire::HostedService& service : hosted.services()) (*schema)->services_.push_back(service.name());
  return schema;
}

absl::StatusOr<std::unique_ptr<Schema>> Schema::BuiltIn() {
  auto schema = Decode(codegen::EncodeSchema({PingRequest::descriptor()->file()}));
  if (schema.ok()) (*schema)->services_ = {std::string(kBuiltInService)};
  return schema;
}

absl::StatusOr<const pb::MethodDescriptor*> Schema::FindMethod(std::string_view name) const {
  const std::string service_name(name.substr(0, name.find('/')));
  const std::string method_name(name.substr(name.find('/') + 1));
  const pb::ServiceDescriptor* service = pool_.FindServiceByName(service_name);
  if (service == nullptr || std::ranges::count(services_, service_name) == 0) {
    return absl::NotFoundError(
        absl::StrCat("no service ", wire::Quoted(service_name), Hint(service_name, services_)));
  }
  if (const pb::MethodDescriptor* method = service->FindMethodByName(method_name)) return method;
  std::vector<std::string> known;
  known.reserve(service->method_count());
  for (int i = 0; i < service->method_count(); ++i) known.emplace_back(service->method(i)->name());
  return absl::NotFoundError(
      absl::StrCat("no method ", wire::Quoted(method_name), " in ", service_name, Hint(method_name, known)));
}

absl::StatusOr<std::unique_ptr<pb::Message>> Schema::FromJson(const pb::Descriptor& type,
                                                              const std::string& json) {
  std::unique_ptr<pb::Message> message = New(type);
  pb::util::JsonParseOptions options;
  options.case_insensitive_enum_parsing = true;
  const auto parsed = pb::util::JsonStringToMessage(json, message.get(), options);
  if (!parsed.ok()) return ExplainBadJson(json, type, std::string(parsed.message()));
  return message;
}

std::optional<std::string> Schema::ToJson(const pb::Descriptor& type, const std::string& payload) {
  const std::unique_ptr<pb::Message> message = New(type);
  if (!message->ParseFromString(payload)) return std::nullopt;
  absl::StatusOr<std::string> json = ProtoJson(*message);
  if (!json.ok()) return std::nullopt;
  return *std::move(json);
}

}  // namespace waybill::view
