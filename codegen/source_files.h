#pragma once

#include <deque>
#include <map>
#include <string>
#include <utility>

#include "codegen/protobuf_version.h"
#include "codegen/schema_limits.h"
#include "google/protobuf/compiler/importer.h"

namespace waybill::codegen {

// Reads .proto files from another source tree, and gives the parser only those within SchemaLimits.
class SourceFiles final : public google::protobuf::compiler::SourceTree {
 public:
  explicit SourceFiles(SourceTree& tree) : tree_(tree) {}

  // These come before the tree's files.
  void SetTexts(std::map<std::string, std::string> texts) { given_ = std::move(texts); }

  google::protobuf::io::ZeroCopyInputStream* Open(ProtoText name) override;
  std::string GetLastErrorMessage() override { return error_; }

 private:
  SourceTree& tree_;
  SchemaLimits limits_;
  std::map<std::string, std::string> given_;
  // The streams that Open() returns read from these.
  std::deque<std::string> texts_;
  std::string error_;
};

}  // namespace waybill::codegen
