#include "connector/broker/typed_calls.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "codegen/generate.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "view/schema.h"

namespace waybill::connector {
namespace {

namespace pb = google::protobuf;

// A repeated idempotency key needs the same bytes, and by default a map's order differs from run to run.
std::string EncodeDeterministically(const pb::Message& message) {
  std::string bytes;
  {
    pb::io::StringOutputStream stream(&bytes);
    pb::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    message.SerializePartialToCodedStream(&coded);
  }
  return bytes;
}

const pb::Descriptor* RequestTypeOf(const view::Schema& schema, const std::string& method) {
  if (method.starts_with(wire::kEventMethodPrefix))
    return schema.FindType(method.substr(wire::kEventMethodPrefix.size()));
  const absl::StatusOr<const pb::MethodDescriptor*> found = schema.FindMethod(method);
  return found.ok() ? (*found)->input_type() : nullptr;
}

absl::StatusOr<Request> Write(view::Schema& schema, const pb::MethodDescriptor& method,
                              const std::string& json) {
  if (method.client_streaming() || method.server_streaming())
    return absl::InvalidArgumentError(
        absl::StrCat(method.full_name(), " streams, and Waybill carries only single calls"));
  const absl::StatusOr<codegen::CallRules> rules = codegen::CallRulesOf(method);
  if (!rules.ok()) return rules.status();
  const auto request =
      schema.FromJson(*method.input_type(), std::string(absl::StripPrefix(json, "\xEF\xBB\xBF")));
  if (!request.ok()) return request.status();
  return Request{.payload = EncodeDeterministically(**request), .key = codegen::KeyOf(**request, *rules)};
}

}  // namespace

absl::StatusOr<std::shared_ptr<view::Schema>> ParseSchema(const std::vector<std::string>& protos,
                                                          const std::vector<std::string>& import_dirs) {
  const absl::StatusOr<codegen::ParsedSchema> parsed = codegen::ParseProtoFiles({protos, import_dirs});
  if (!parsed.ok()) return parsed.status();
  return view::Schema::Decode(parsed->descriptor_set);
}

std::optional<std::string> RequestAsJson(view::Schema& schema, const std::string& method,
                                         const std::string& payload) {
  const pb::Descriptor* type = RequestTypeOf(schema, method);
  if (type == nullptr) return std::nullopt;
  const std::unique_ptr<pb::Message> request = schema.New(*type);
  if (!request->ParseFromString(payload)) return std::nullopt;
  // JSON would drop the fields of a sender whose schema is newer.
  const size_t whole = request->ByteSizeLong();
  request->DiscardUnknownFields();
  if (request->ByteSizeLong() != whole) return std::nullopt;
  return schema.ToJson(*type, payload);
}

RequestWriter::RequestWriter(Client client, std::shared_ptr<view::Schema> configured)
    : client_(std::move(client)), configured_(std::move(configured)) {}

absl::StatusOr<Request> RequestWriter::FromJson(const std::string& destination, const std::string& method,
                                                const std::string& json) {
  if (absl::Status named = wire::CheckMethodName(method); !named.ok()) return named;
  const FoundSchema schema = SchemaFor(destination, method);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<const pb::MethodDescriptor*> found = (*schema)->FindMethod(method);
  if (!found.ok()) return found.status();
  return Write(**schema, **found, json);
}

RequestWriter::FoundSchema RequestWriter::SchemaFor(const std::string& destination,
                                                    const std::string& method) {
  const std::string service = method.substr(0, method.find('/'));
  if (configured_ && configured_->pool().FindServiceByName(service) != nullptr) return configured_;
  const auto [entry, is_new] = hosted_.try_emplace(destination);
  if (is_new) entry->second = view::Schema::Fetch(Admin(client_), destination);
  if (!absl::IsNotFound(entry->second.status())) return entry->second;
  return absl::NotFoundError(absl::StrCat(entry->second.status().message(),
                                          "; if the service has never run, name its file in schema.protos"));
}

}  // namespace waybill::connector
