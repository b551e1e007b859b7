#include "broker/core/clients/canonical_encoder.h"

#include <utility>

#include "broker/core/settings.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/descriptor_database.h"
#include "google/protobuf/dynamic_message.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "waybill/message.pb.h"

namespace waybill::core {

namespace protobuf = google::protobuf;

// The message types of one schema.
class CanonicalEncoder::Types {
 public:
  explicit Types(std::shared_ptr<const wire::Schema> schema) : schema_(std::move(schema)) {
    protobuf::FileDescriptorSet files;
    if (!files.ParseFromString(schema_->files())) return;
    for (const protobuf::FileDescriptorProto& file : files.file()) database_.Add(file);
  }

  const std::shared_ptr<const wire::Schema>& schema() const { return schema_; }

  // `method` is "pkg.Service.Method". Null if there is none.
  std::unique_ptr<protobuf::Message> NewRequest(const std::string& method) {
    const protobuf::MethodDescriptor* found = pool_.FindMethodByName(method);
    return std::unique_ptr<protobuf::Message>(
        found == nullptr ? nullptr : factory_.GetPrototype(found->input_type())->New());
  }

 private:
  const std::shared_ptr<const wire::Schema> schema_;
  protobuf::SimpleDescriptorDatabase database_;
  protobuf::DescriptorPool pool_{&database_};
  protobuf::DynamicMessageFactory factory_{&pool_};
};

CanonicalEncoder::CanonicalEncoder(const CatalogPublisher& catalog) : catalog_(catalog) {}

CanonicalEncoder::~CanonicalEncoder() = default;

std::optional<std::string> CanonicalEncoder::Encode(const std::string& method, const std::string& payload) {
  // It runs on the broker's loop.
  constexpr size_t kMaxPayloadBytes = kMiB;
  constexpr size_t kMaxCachedServices = 256;
  const size_t slash = method.find('/');
  if (slash == std::string::npos || payload.size() > kMaxPayloadBytes) return std::nullopt;
  const std::string service = method.substr(0, slash);
  std::shared_ptr<const wire::Schema> schema = catalog_.SchemaWith(service);
  if (!schema) return std::nullopt;
  if (types_.size() > kMaxCachedServices) types_.clear();
  std::unique_ptr<Types>& types = types_[service];
  if (!types || types->schema() != schema) types = std::make_unique<Types>(std::move(schema));

  const std::unique_ptr<protobuf::Message> request =
      types->NewRequest(service + "." + method.substr(slash + 1));
  if (!request || !request->ParsePartialFromString(payload)) return std::nullopt;
  std::string encoded;
  {
    protobuf::io::StringOutputStream stream(&encoded);
    protobuf::io::CodedOutputStream output(&stream);
    output.SetSerializationDeterministic(true);
    request->SerializePartialToCodedStream(&output);
  }
  return encoded;
}

}  // namespace waybill::core
