#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/generate.h"
#include "codegen/provided_files.h"
#include "codegen/source_files.h"
#include "google/protobuf/compiler/importer.h"

namespace waybill::codegen {

// Descriptors parsed from .proto files. They live as long as this does.
class SourceSchema final : private google::protobuf::compiler::MultiFileErrorCollector {
 public:
  SourceSchema();

  // Returns each of the files once. An error lists the first faults, each as "file:line:column: what".
  absl::StatusOr<std::vector<const google::protobuf::FileDescriptor*>> Load(const ProtoFiles& protos);

  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void AddImportDirs(const ProtoFiles& protos);
  absl::StatusOr<std::string> NameOf(const std::string& path);

  void WAYBILL_RECORD_ERROR(ProtoText file, int line, int column, ProtoText message) override;
  void WAYBILL_RECORD_WARNING(ProtoText file, int line, int column, ProtoText message) override;

  std::vector<std::string> errors_;
  std::vector<std::string> warnings_;
  google::protobuf::compiler::DiskSourceTree tree_;
  SourceFiles sources_{tree_};
  ProvidedFiles provided_;
  google::protobuf::compiler::SourceTreeDescriptorDatabase database_{&sources_, &provided_};
  google::protobuf::DescriptorPool pool_{&database_, database_.GetValidationErrorCollector()};
};

}  // namespace waybill::codegen
