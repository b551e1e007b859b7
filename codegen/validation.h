// Finds schemas that protoc accepts but whose C++ would not compile. Each check returns INVALID_ARGUMENT
// with the cause, which the compiler's errors would not show.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "codegen/protobuf_version.h"
#include "google/protobuf/descriptor.h"

namespace waybill::codegen {

// Checks that the name is safe as a path below the output folder and as the text of an #include.
absl::Status CheckFileName(ProtoText name);

// Checks the file's name, runtime, package and types.
absl::Status CheckFile(const google::protobuf::FileDescriptor& file);

// Checks that no name to be generated for the file's services is needed twice.
absl::Status CheckCollisions(const google::protobuf::FileDescriptor& file, bool mocks);

inline bool IsStreaming(const google::protobuf::MethodDescriptor& method) {
  return method.client_streaming() || method.server_streaming();
}

}  // namespace waybill::codegen
