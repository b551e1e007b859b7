#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/compiler/code_generator.h"

namespace waybill::codegen {

// Holds what generators write until all have succeeded, so that a refusal leaves nothing on disk.
class PendingFiles final : public google::protobuf::compiler::GeneratorContext {
 public:
  using Stream = google::protobuf::io::ZeroCopyOutputStream;

  Stream* Open(const std::string& name) override;
  Stream* OpenForInsert(const std::string& name, const std::string& insertion_point) override;

  // Returns the paths written.
  absl::StatusOr<std::vector<std::string>> WriteTo(const std::string& directory) const;

 private:
  struct File {
    std::string text;
    // By insertion point.
    std::map<std::string, std::string> insertions;

    std::string Assemble() const;
  };

  std::map<std::string, File> files_;
  absl::Status status_;
};

}  // namespace waybill::codegen
