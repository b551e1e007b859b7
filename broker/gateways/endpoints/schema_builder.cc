#include "broker/gateways/endpoints/schema_builder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/strip.h"
#include "broker/gateways/endpoints/editions.h"
#include "broker/gateways/endpoints/protobufjs.h"
#include "codegen/encoded_schema.h"
#include "google/protobuf/descriptor.h"
#include "waybill/options.pb.h"

namespace waybill::endpoints {
namespace {

namespace pb = google::protobuf;

class SchemaBuilder {
 public:
  explicit SchemaBuilder(const FilesByName& files) : files_(files) {}

  // It passes over a service that is in none of the files.
  void AddService(const std::string& name) {
    for (const auto& [path, file] : files_) {
      for (const pb::ServiceDescriptorProto& described : file.service()) {
        if (name == FullName(file.package(), described.name())) return AddService(name, described, file);
      }
    }
  }

  absl::StatusOr<ReflectedSchema> Finish() {
    if (result_.schema.services().empty()) {
      result_.error.Update(absl::NotFoundError("its reflection describes no service"));
      return result_.error;
    }
    result_.schema.set_files(built_.SerializeAsString());
    return std::move(result_);
  }

 private:
  void AddService(const std::string& name, const pb::ServiceDescriptorProto& described,
                  const pb::FileDescriptorProto& file) {
    AddWithImports(file.name());
    if (pool_.FindServiceByName(name) == nullptr) {
      result_.error.Update(first_file_error_);
      if (!Build(PlaceholderFile(described, file.package())).ok()) return;
    }
    wire::HostedService& hosted = *result_.schema.add_services();
    hosted.set_name(name);
    hosted.set_version(described.options().GetExtension(waybill::service).version());
  }

  void AddWithImports(const std::string& path) {
    const auto found = files_.find(path);
    // A missing file may be one that Waybill provides. If not, the error of the file that imports it names
    // it.
    if (found == files_.end() || !visited_.insert(path).second) return;
    const pb::FileDescriptorProto& file = found->second;
    for (const std::string& imported : file.dependency()) AddWithImports(imported);
    first_file_error_.Update(BuildInAnySyntax(file));
  }

  absl::Status BuildInAnySyntax(pb::FileDescriptorProto file) {
    absl::Status as_given = Build(file);
    if (as_given.ok()) return as_given;
    if (UsesEditions(file)) return Build(ToProto3(file)).ok() ? absl::OkStatus() : Build(ToProto2(file));
    // protobuf.js calls its files proto3, also those with defaults or extensions.
    file.set_syntax("proto2");
    return Build(file).ok() ? absl::OkStatus() : as_given;
  }

  // Adds the file to the schema if it is valid.
  absl::Status Build(const pb::FileDescriptorProto& file) {
    pb::FileDescriptorSet set;
    *set.add_file() = file;
    absl::Status status = codegen::DecodeSchema(set.SerializeAsString(), pool_).status();
    if (status.ok()) *built_.add_file() = file;
    return status;
  }

  // A file with only the service. One empty message stands in for each type that could not be read.
  pb::FileDescriptorProto PlaceholderFile(const pb::ServiceDescriptorProto& described,
                                          const std::string& package) const {
    pb::FileDescriptorProto file;
    file.set_name("unreadable/" + FullName(package, described.name()) + ".proto");
    file.set_syntax("proto3");
    if (!package.empty()) file.set_package(package);
    const std::string placeholder = "UnreadableTypeOf" + described.name();
    file.add_message_type()->set_name(placeholder);
    std::set<std::string> imports;
    pb::ServiceDescriptorProto& copy = *file.add_service() = described;
    for (pb::MethodDescriptorProto& method : *copy.mutable_method()) {
      for (std::string* type : {method.mutable_input_type(), method.mutable_output_type()}) {
        if (const pb::Descriptor* known =
                pool_.FindMessageTypeByName(std::string(absl::StripPrefix(*type, ".")))) {
          imports.emplace(known->file()->name());
        } else {
          *type = "." + FullName(package, placeholder);
        }
      }
    }
    file.mutable_dependency()->Add(imports.begin(), imports.end());
    return file;
  }

  const FilesByName& files_;
  std::set<std::string> visited_;
  pb::DescriptorPool pool_;
  // Each file after those that it imports.
  pb::FileDescriptorSet built_;
  absl::Status first_file_error_;
  ReflectedSchema result_;
};

}  // namespace

absl::StatusOr<ReflectedSchema> BuildSchema(const std::set<std::string>& services, FilesByName files) {
  RepairProtobufJsFiles(files);
  SchemaBuilder builder(files);
  for (const std::string& name : services) builder.AddService(name);
  return builder.Finish();
}

}  // namespace waybill::endpoints
