// What the options `workflow`, `signal` and `signal_of` ask of a method.
#pragma once

#include "absl/status/status.h"

namespace google::protobuf {
class MethodDescriptor;
}  // namespace google::protobuf

namespace waybill::codegen {

// INVALID_ARGUMENT if the method misuses one of them.
absl::Status CheckWorkflowOptions(const google::protobuf::MethodDescriptor& rpc);

// The workflow that a signal belongs to. Null for any other method, and if the signal's options name none.
const google::protobuf::MethodDescriptor* WorkflowOfSignal(const google::protobuf::MethodDescriptor& rpc);

}  // namespace waybill::codegen
