// Limits on schemas. Protocol Buffers follows nested declarations, option values, imports and references
// between types by recursion, so a schema without limits could overflow the stack.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/status.h"

namespace google::protobuf {
class FileDescriptorSet;
}  // namespace google::protobuf

namespace waybill::codegen {

inline constexpr size_t kMaxProtoFileBytes = size_t{8} << 20;
// Levels of each kind of bracket, and parts of a dotted name.
inline constexpr int kMaxProtoNesting = 64;
// These two count everything that is loaded together, imports included.
inline constexpr int kMaxSchemaFiles = 1'000;
inline constexpr int kMaxSchemaMessages = 10'000;

// Checks the files of one schema, one at a time. An error is INVALID_ARGUMENT and names the limit.
class SchemaLimits {
 public:
  // `text` is the content of a .proto file, which need not be valid.
  absl::Status AddSource(const std::string& text);

 private:
  int files_ = 0;
  int messages_ = 0;
};

// Checks an encoded schema against the same limits, except that of a file's size.
absl::Status CheckLimits(const google::protobuf::FileDescriptorSet& set);

}  // namespace waybill::codegen
