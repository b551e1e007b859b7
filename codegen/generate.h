// The generator as plain functions, for programs that do not go through protoc. They print nothing.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/call_rules.h"

namespace waybill::codegen {

// A file is known by its path below the first import folder that holds it. If none does, its own folder
// becomes an import folder. "waybill/*.proto" and "google/protobuf/*.proto" need no folder.
struct ProtoFiles {
  std::vector<std::string> paths{};
  std::vector<std::string> import_dirs{};
  // Files that are given by name and text. With these and no paths, nothing is read from disk.
  std::map<std::string, std::string> texts{};
};

struct Output {
  // Created if it is missing.
  std::string directory{};
  // Also write NAME.waybill_mock.h.
  bool mocks = false;
};

struct Generated {
  // The paths written, each starting with the output directory.
  std::vector<std::string> files;
  std::vector<std::string> warnings;
};

// Writes NAME.pb.h, NAME.pb.cc, NAME.waybill.h and NAME.waybill.cc for each of the files, but not for
// their imports. If any file is refused, with INVALID_ARGUMENT or NOT_FOUND, nothing is written.
absl::StatusOr<Generated> GenerateFromFiles(const ProtoFiles& protos, const Output& output);

// The same for every file of an encoded google.protobuf.FileDescriptorSet, in which each file follows
// its imports. Files that the protobuf and Waybill libraries provide are skipped. The set may come from
// a peer: a file name that would leave the output directory is refused.
absl::StatusOr<Generated> GenerateFromSchema(std::string_view descriptor_set, const Output& output);

struct ParsedSchema {
  // An encoded google.protobuf.FileDescriptorSet: the files and all their imports, each after its own.
  std::string descriptor_set;
  std::vector<std::string> warnings;
};

absl::StatusOr<ParsedSchema> ParseProtoFiles(const ProtoFiles& protos);

}  // namespace waybill::codegen
