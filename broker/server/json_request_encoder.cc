#include "broker/server/json_request_encoder.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/descriptor_database.h"
#include "google/protobuf/dynamic_message.h"
#include "rpc/common/encoding.h"
#include "view/json_value.h"
#include "view/protojson/parser.h"

namespace waybill::server {
namespace {

// The message types of one schema.
class RequestTypes {
 public:
  explicit RequestTypes(const wire::Schema& schema) {
    google::protobuf::FileDescriptorSet files;
    if (!files.ParseFromString(schema.files())) return;
    for (const google::protobuf::FileDescriptorProto& file : files.file()) database_.Add(file);
  }

  // Null if the schema has no such method.
  std::unique_ptr<google::protobuf::Message> NewRequest(std::string method) {
    std::ranges::replace(method, '/', '.');
    const google::protobuf::MethodDescriptor* found = pool_.FindMethodByName(method);
    return std::unique_ptr<google::protobuf::Message>(
        found == nullptr ? nullptr : factory_.GetPrototype(found->input_type())->New());
  }

 private:
  google::protobuf::SimpleDescriptorDatabase database_;
  google::protobuf::DescriptorPool pool_{&database_};
  google::protobuf::DynamicMessageFactory factory_{&pool_};
};

class JsonRequestEncoder final : public core::RequestEncoder {
 public:
  absl::StatusOr<Request> Encode(const std::shared_ptr<const wire::Schema>& schema, const std::string& method,
                                 const std::string& json) override {
    const std::unique_ptr<google::protobuf::Message> request = TypesOf(schema).NewRequest(method);
    if (!request) return absl::InvalidArgumentError("the receiver's schema has no method " + method);
    const absl::StatusOr<view::JsonValue> value = view::JsonValue::Parse(json);
    if (!value.ok()) return value.status();
    if (const absl::Status parsed = view::protojson::Parse(*value, *request); !parsed.ok()) {
      return absl::InvalidArgumentError(
          absl::StrCat("the payload is not a valid ", request->GetTypeName(), ": ", parsed.message()));
    }
    absl::StatusOr<std::string> payload = internal::EncodePayload(*request);
    if (!payload.ok()) return payload.status();
    return Request{*std::move(payload), internal::KeyFieldOf(*request), internal::TenantFieldOf(*request)};
  }

  absl::Status CheckJson(const std::string& json) const override {
    return view::JsonValue::Parse(json).status();
  }

 private:
  RequestTypes& TypesOf(const std::shared_ptr<const wire::Schema>& schema) {
    if (const auto known = types_.find(schema); known != types_.end()) return known->second;
    std::erase_if(types_, [](const auto& entry) { return entry.first.use_count() == 1; });
    return types_.try_emplace(schema, *schema).first->second;
  }

  // An entry goes once nothing else holds its schema.
  std::map<std::shared_ptr<const wire::Schema>, RequestTypes> types_;
};

}  // namespace

std::shared_ptr<core::RequestEncoder> NewJsonRequestEncoder() {
  return std::make_shared<JsonRequestEncoder>();
}

}  // namespace waybill::server
