#include "codegen/encoded_schema.h"

#include <algorithm>
#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "codegen/provided_files.h"
#include "codegen/schema_limits.h"
#include "codegen/validation.h"
#include "google/protobuf/descriptor.pb.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;

void AddWithImports(const pb::FileDescriptor& file, std::set<const pb::FileDescriptor*>& added,
                    pb::FileDescriptorSet& set) {
  if (!added.insert(&file).second) return;
  for (int i = 0; i < file.dependency_count(); ++i) AddWithImports(*file.dependency(i), added, set);
  pb::FileDescriptorProto& encoded = *set.add_file();
  file.CopyTo(&encoded);
  file.CopySourceCodeInfoTo(&encoded);
}

class FirstError final : public pb::DescriptorPool::ErrorCollector {
 public:
  void WAYBILL_RECORD_ERROR(ProtoText file, ProtoText element, const pb::Message*, ErrorLocation,
                            ProtoText message) override {
    status_.Update(absl::InvalidArgumentError(
        absl::StrCat(file, ": ", absl::CHexEscape(element), ": ", absl::CHexEscape(message))));
  }

  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

// A provided file that the set leaves out is taken from the libraries.
absl::StatusOr<const pb::FileDescriptor*> Build(const pb::FileDescriptorProto& proto,
                                                pb::DescriptorPool& pool) {
  if (absl::Status named = CheckFileName(proto.name()); !named.ok()) return named;
  for (const std::string& name : proto.dependency()) {
    pb::FileDescriptorProto provided;
    if (pool.FindFileByName(name) != nullptr || !ProvidedFiles().FindFileByName(name, &provided)) continue;
    if (auto built = Build(provided, pool); !built.ok()) return built;
  }
  FirstError error;
  const pb::FileDescriptor* file = pool.BuildFileCollectingErrors(proto, &error);
  if (file == nullptr) return error.status();
  return file;
}

}  // namespace

std::string EncodeSchema(const std::vector<const pb::FileDescriptor*>& files) {
  pb::FileDescriptorSet set;
  std::set<const pb::FileDescriptor*> added;
  for (const pb::FileDescriptor* file : files) AddWithImports(*file, added, set);
  return set.SerializeAsString();
}

absl::StatusOr<std::vector<const pb::FileDescriptor*>> DecodeSchema(std::string_view encoded,
                                                                    pb::DescriptorPool& pool) {
  pb::FileDescriptorSet set;
  if (!set.ParseFromString(std::string(encoded))) {
    return absl::InvalidArgumentError("the schema is not an encoded google.protobuf.FileDescriptorSet");
  }
  if (absl::Status within = CheckLimits(set); !within.ok()) return within;
  pool.EnforceWeakDependencies(true);
  std::vector<const pb::FileDescriptor*> files;
  for (const pb::FileDescriptorProto& proto : set.file()) {
    const absl::StatusOr<const pb::FileDescriptor*> file = Build(proto, pool);
    if (!file.ok()) return file.status();
    const bool repeated = std::ranges::find(files, *file) != files.end();
    if (!repeated && FindProvidedFile(proto.name()) == nullptr) files.push_back(*file);
  }
  return files;
}

}  // namespace waybill::codegen
