#include "broker/gateways/endpoints/reflection.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/grpc/reflection.pb.h"
#include "google/protobuf/descriptor.pb.h"
#include "rpc/wire/limits.h"
#include "view/schema.h"
#include "waybill/options.pb.h"

namespace waybill::endpoints {
namespace {

namespace pb = google::protobuf;
using Request = grpc::reflection::v1::ServerReflectionRequest;
using Response = grpc::reflection::v1::ServerReflectionResponse;

constexpr size_t kMaxFiles = 2000;

bool IsGrpcsOwn(const std::string& service) {
  return service.starts_with("grpc.reflection.") || service.starts_with("grpc.health.") ||
         service.starts_with("grpc.channelz.");
}

// Each question is a stream of its own, as a server may leave out files that it has sent before on one.
class Inquiry {
 public:
  Inquiry(const Ask& ask, const char* version)
      : ask_(ask),
        method_(absl::StrCat("grpc.reflection.", version, ".ServerReflection/ServerReflectionInfo")) {}

  absl::StatusOr<wire::Schema> Run() {
    Request request;
    request.set_list_services("");
    const absl::StatusOr<Response> listed = Put(request);
    if (!listed.ok()) return listed.status();
    // Sorted, so that the same services always make the same schema.
    std::set<std::string> names;
    for (const auto& service : listed->list_services_response().service()) {
      if (!IsGrpcsOwn(service.name())) names.insert(service.name());
    }
    for (const std::string& name : names) {
      if (absl::Status added = AddService(name); !added.ok()) return added;
    }
    if (schema_.services().empty()) return absl::NotFoundError("its reflection describes no service");
    schema_.set_files(ordered_.SerializeAsString());
    if (const auto usable = view::Schema::Hosted(schema_); !usable.ok()) return usable.status();
    return std::move(schema_);
  }

 private:
  absl::StatusOr<Response> Put(const Request& request) const {
    const absl::StatusOr<std::string> encoded = ask_(method_, request.SerializeAsString());
    if (!encoded.ok()) return encoded.status();
    Response response;
    if (!response.ParseFromString(*encoded)) return absl::DataLossError("a reflection response is malformed");
    return response;
  }

  // Keeps the files in the answer. One that the server does not know is no error here.
  absl::Status Fetch(const Request& request) {
    const absl::StatusOr<Response> response = Put(request);
    if (!response.ok()) return response.status();
    for (const std::string& encoded : response->file_descriptor_response().file_descriptor_proto()) {
      pb::FileDescriptorProto file;
      if (!file.ParseFromString(encoded)) return absl::DataLossError("a reflected file is malformed");
      if (fetched_.contains(file.name())) continue;
      bytes_ += encoded.size();
      if (bytes_ > wire::kMaxSchemaBytes || fetched_.size() == kMaxFiles) {
        return absl::ResourceExhaustedError(absl::StrCat("it is over the limit of ", kMaxFiles, " files or ",
                                                         wire::kMaxSchemaBytes, " bytes"));
      }
      fetched_[file.name()].Swap(&file);
    }
    return absl::OkStatus();
  }

  absl::Status AddService(const std::string& name) {
    Request request;
    request.set_file_containing_symbol(name);
    if (absl::Status fetched = Fetch(request); !fetched.ok()) return fetched;
    for (const auto& [path, file] : fetched_) {
      for (const pb::ServiceDescriptorProto& described : file.service()) {
        if (name != absl::StrCat(file.package(), file.package().empty() ? "" : ".", described.name()))
          continue;
        wire::HostedService& hosted = *schema_.add_services();
        hosted.set_name(name);
        hosted.set_version(described.options().GetExtension(waybill::service).version());
        return AddFile(path);
      }
    }
    return absl::OkStatus();
  }

  // After those it imports, which some servers send along and others only when asked.
  absl::Status AddFile(const std::string& path) {
    if (!visited_.insert(path).second) return absl::OkStatus();
    if (!fetched_.contains(path)) {
      Request request;
      request.set_file_by_filename(path);
      if (absl::Status fetched = Fetch(request); !fetched.ok()) return fetched;
    }
    const auto found = fetched_.find(path);
    // It may be one that Waybill provides. If not, the check of the whole names it.
    if (found == fetched_.end()) return absl::OkStatus();
    for (const std::string& imported : found->second.dependency()) {
      if (absl::Status added = AddFile(imported); !added.ok()) return added;
    }
    *ordered_.add_file() = found->second;
    return absl::OkStatus();
  }

  const Ask& ask_;
  const std::string method_;
  std::map<std::string, pb::FileDescriptorProto> fetched_;
  size_t bytes_ = 0;
  std::set<std::string> visited_;
  pb::FileDescriptorSet ordered_;
  wire::Schema schema_;
};

}  // namespace

absl::StatusOr<wire::Schema> Reflect(const Ask& ask) {
  absl::StatusOr<wire::Schema> schema = Inquiry(ask, "v1").Run();
  return absl::IsUnimplemented(schema.status()) ? Inquiry(ask, "v1alpha").Run() : std::move(schema);
}

}  // namespace waybill::endpoints
