#include "broker/gateways/endpoints/reflection.h"

#include <deque>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "broker/gateways/endpoints/endpoint_client.h"
#include "broker/gateways/grpc/reflection.pb.h"
#include "rpc/wire/limits.h"

namespace waybill::endpoints {
namespace {

using ReflectionRequest = grpc::reflection::v1::ServerReflectionRequest;
using ReflectionResponse = grpc::reflection::v1::ServerReflectionResponse;
using SchemaCallback = std::function<void(absl::StatusOr<ReflectedSchema>)>;

constexpr size_t kMaxFiles = 2000;

bool IsGrpcsOwn(const std::string& service) {
  return service.starts_with("grpc.reflection.") || service.starts_with("grpc.health.") ||
         service.starts_with("grpc.channelz.");
}

// Each request has a stream of its own, as a server may leave out files that it has sent before on one.
class SchemaFetcher : public std::enable_shared_from_this<SchemaFetcher> {
 public:
  SchemaFetcher(ReflectionCall call, const char* version, SchemaCallback done)
      : call_(std::move(call)),
        method_(absl::StrCat("grpc.reflection.", version, ".ServerReflection/ServerReflectionInfo")),
        done_(std::move(done)) {
    requests_.emplace_back().set_list_services("");
  }

  void SendNext() {
    // Some servers send a file's imports along with it, and others only when asked.
    while (!requests_.empty() && requests_.front().has_file_by_filename() &&
           files_.contains(requests_.front().file_by_filename())) {
      requests_.pop_front();
    }
    if (requests_.empty()) return done_(BuildSchema(services_, std::move(files_)));
    call_(method_, requests_.front().SerializeAsString(),
          [self = shared_from_this()](const absl::StatusOr<std::string>& encoded) {
            self->requests_.pop_front();
            const absl::Status status = encoded.ok() ? self->OnResponse(*encoded) : encoded.status();
            status.ok() ? self->SendNext() : self->done_(status);
          });
  }

 private:
  // A response that says "not found" is no error here. BuildSchema() names what is missing.
  absl::Status OnResponse(const std::string& encoded) {
    ReflectionResponse response;
    if (!response.ParseFromString(encoded)) return absl::DataLossError("a reflection response is malformed");
    for (const auto& service : response.list_services_response().service()) {
      // Node.js lists a service without a package as ".Name".
      const std::string name(absl::StripPrefix(service.name(), "."));
      if (!IsGrpcsOwn(name) && name != kAtomicService && services_.insert(name).second)
        requests_.emplace_back().set_file_containing_symbol(service.name());
    }
    absl::Status status;
    for (const std::string& file : response.file_descriptor_response().file_descriptor_proto())
      status.Update(AddFile(file));
    return status;
  }

  absl::Status AddFile(const std::string& encoded) {
    google::protobuf::FileDescriptorProto file;
    if (!file.ParseFromString(encoded)) return absl::DataLossError("a reflected file is malformed");
    if (files_.contains(file.name())) return absl::OkStatus();
    bytes_ += encoded.size();
    if (bytes_ > wire::kMaxSchemaBytes || files_.size() == kMaxFiles) {
      return absl::ResourceExhaustedError(
          absl::StrCat("it is over the limit of ", kMaxFiles, " files or ", wire::kMaxSchemaBytes, " bytes"));
    }
    for (const std::string& imported : file.dependency()) {
      if (imports_.insert(imported).second) requests_.emplace_back().set_file_by_filename(imported);
    }
    files_[file.name()].Swap(&file);
    return absl::OkStatus();
  }

  const ReflectionCall call_;
  const std::string method_;
  const SchemaCallback done_;
  std::deque<ReflectionRequest> requests_;
  std::set<std::string> services_;
  std::set<std::string> imports_;
  FilesByName files_;
  size_t bytes_ = 0;
};

}  // namespace

void FetchSchema(ReflectionCall call, SchemaCallback done) {
  auto after_v1 = [call, done = std::move(done)](absl::StatusOr<ReflectedSchema> schema) {
    if (!absl::IsUnimplemented(schema.status())) return done(std::move(schema));
    std::make_shared<SchemaFetcher>(call, "v1alpha", done)->SendNext();
  };
  std::make_shared<SchemaFetcher>(std::move(call), "v1", std::move(after_v1))->SendNext();
}

}  // namespace waybill::endpoints
