// Finds schemas that protoc accepts but whose C++ would not compile. Each check returns INVALID_ARGUMENT
// with the cause, which the compiler's errors would not show.
#pragma once

#include <string>
#include <vector>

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

// For each method of the service, an error if it streams and its names are taken. Such a method is left out
// and the file is not refused, since release 0.1 left out all streaming methods and accepted it.
std::vector<absl::Status> CheckStreamingNames(const google::protobuf::ServiceDescriptor& service);

inline bool IsStreaming(const google::protobuf::MethodDescriptor& method) {
  return method.client_streaming() || method.server_streaming();
}

}  // namespace waybill::codegen
