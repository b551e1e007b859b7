#include "broker/core/schema/schema_types.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/digest.h"
#include "codegen/schema_limits.h"
#include "google/protobuf/descriptor.pb.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

namespace pb = google::protobuf;

// Keeps a pool from logging what is wrong with a file.
class SilentErrors final : public pb::DescriptorPool::ErrorCollector {
#if GOOGLE_PROTOBUF_VERSION < 4'000'000
  void AddError(const std::string&, const std::string&, const pb::Message*, ErrorLocation,
                const std::string&) override {}
#else
  void RecordError(absl::string_view, absl::string_view, const pb::Message*, ErrorLocation,
                   absl::string_view) override {}
#endif
};

void AddHostedMethods(const pb::FileDescriptorProto& file, const std::set<std::string>& hosted,
                      std::set<std::string>& methods) {
  for (const pb::ServiceDescriptorProto& service : file.service()) {
    const std::string name = absl::StrCat(file.package(), file.package().empty() ? "" : ".", service.name());
    if (!hosted.contains(name)) continue;
    for (const pb::MethodDescriptorProto& method : service.method()) {
      if (std::string full = absl::StrCat(name, "/", method.name()); wire::CheckMethodName(full).ok())
        methods.insert(std::move(full));
    }
  }
}

}  // namespace

absl::Status CheckHostedServiceCount(const wire::Schema& schema) {
  constexpr int kMaxHostedServices = 1000;
  if (schema.services_size() <= kMaxHostedServices) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the schema is over the limit of ", kMaxHostedServices, " hosted services"));
}

bool IsLibraryFile(const std::string& name) {
  return (name.starts_with("google/protobuf/") || name.starts_with("waybill/")) &&
         pb::DescriptorPool::generated_pool()->FindFileByName(name) != nullptr;
}

absl::StatusOr<std::unique_ptr<SchemaTypes>> SchemaTypes::Parse(const wire::Schema& schema) {
  if (absl::Status counted = CheckHostedServiceCount(schema); !counted.ok()) return counted;
  pb::FileDescriptorSet set;
  if (!set.ParseFromString(schema.files()))
    return absl::InvalidArgumentError("the schema is not an encoded google.protobuf.FileDescriptorSet");
  if (absl::Status within = codegen::CheckLimits(set); !within.ok()) return within;
  std::unique_ptr<SchemaTypes> types(new SchemaTypes());
  for (const pb::FileDescriptorProto& file : set.file()) {
    if (IsLibraryFile(file.name())) continue;
    if (absl::Status built = types->Build(file); !built.ok()) return built;
    types->files_.push_back(types->pool_.FindFileByName(file.name()));
  }
  for (const wire::HostedService& hosted : schema.services()) {
    const pb::ServiceDescriptor* service = types->pool_.FindServiceByName(hosted.name());
    for (int i = 0; service != nullptr && i < service->method_count(); ++i) {
      std::string name = absl::StrCat(hosted.name(), "/", service->method(i)->name());
      if (!name.starts_with("waybill.")) types->methods_.emplace(std::move(name), service->method(i));
    }
  }
  return types;
}

absl::Status SchemaTypes::Build(const pb::FileDescriptorProto& file) {
  for (const std::string& name : file.dependency()) {
    if (pool_.FindFileByName(name) != nullptr || !IsLibraryFile(name)) continue;
    pb::FileDescriptorProto library;
    pb::DescriptorPool::generated_pool()->FindFileByName(name)->CopyTo(&library);
    if (absl::Status built = Build(library); !built.ok()) return built;
  }
  SilentErrors errors;
  if (pool_.BuildFileCollectingErrors(file, &errors) != nullptr) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the schema's file ", wire::Quoted(file.name()), " is not valid, or lacks an import"));
}

const pb::Descriptor* SchemaTypes::RequestOf(const std::string& method) const {
  if (method.starts_with(wire::kEventMethodPrefix))
    return pool_.FindMessageTypeByName(method.substr(wire::kEventMethodPrefix.size()));
  const auto found = methods_.find(method);
  return found == methods_.end() ? nullptr : found->second->input_type();
}

SchemaOutline::SchemaOutline(const wire::Schema& whole) {
  *schema.mutable_services() = whole.services();
  pb::FileDescriptorSet all;
  if (all.ParseFromString(whole.files())) {
    std::set<std::string> hosted;
    for (const wire::HostedService& service : whole.services()) hosted.insert(service.name());
    pb::FileDescriptorSet own;
    for (pb::FileDescriptorProto& file : *all.mutable_file()) {
      AddHostedMethods(file, hosted, methods);
      file.clear_source_code_info();
      if (!IsLibraryFile(file.name())) *own.add_file() = std::move(file);
    }
    schema.set_files(own.SerializeAsString());
  } else {
    schema.set_files(whole.files());
  }
  digest = Digest({schema.SerializeAsString()});
}

}  // namespace waybill::core
