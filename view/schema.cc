#include "view/schema.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "codegen/encoded_schema.h"
#include "rpc/wire/names.h"
#include "view/protojson/parser.h"
#include "view/protojson/printer.h"
#include "view/text.h"
#include "waybill/builtin.pb.h"

namespace waybill::view {
namespace {

namespace pb = google::protobuf;

constexpr std::string_view kBuiltInService = "waybill.Instance";

}  // namespace

absl::StatusOr<std::string> ProtoJson(const pb::Message& message) {
  return protojson::Print(message, Masking::kOff);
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
        absl::StrCat("no service ", wire::Quoted(service_name), NameHint(service_name, services_)));
  }
  if (const pb::MethodDescriptor* method = service->FindMethodByName(method_name)) return method;
  std::vector<std::string> known;
  known.reserve(service->method_count());
  for (int i = 0; i < service->method_count(); ++i) known.emplace_back(service->method(i)->name());
  return absl::NotFoundError(absl::StrCat("no method ", wire::Quoted(method_name), " in ", service_name,
                                          NameHint(method_name, known)));
}

absl::StatusOr<std::unique_ptr<pb::Message>> Schema::FromJson(const pb::Descriptor& type,
                                                              const std::string& json) {
  const absl::StatusOr<JsonValue> value = JsonValue::Parse(json);
  if (value.ok()) return FromJson(type, *value);
  return absl::InvalidArgumentError(absl::StrCat("the request is not JSON that Waybill accepts: ",
                                                 absl::StripPrefix(value.status().message(), "bad JSON: ")));
}

absl::StatusOr<std::unique_ptr<pb::Message>> Schema::FromJson(const pb::Descriptor& type,
                                                              const JsonValue& json) {
  std::unique_ptr<pb::Message> message = New(type);
  const absl::Status parsed = protojson::Parse(json, *message);
  if (parsed.ok()) return message;
  return absl::InvalidArgumentError(
      absl::StrCat("the request is not a valid ", type.full_name(), ": ", parsed.message()));
}

std::optional<std::string> Schema::ToJson(const pb::Descriptor& type, const std::string& payload,
                                          Masking masking) {
  const std::unique_ptr<pb::Message> message = New(type);
  if (!message->ParsePartialFromString(payload) || !message->IsInitialized()) return std::nullopt;
  absl::StatusOr<std::string> json = protojson::Print(*message, masking);
  if (!json.ok()) return std::nullopt;
  return *std::move(json);
}

}  // namespace waybill::view
