// From descriptors to the model.
#pragma once

#include "absl/status/statusor.h"
#include "codegen/model.h"
#include "google/protobuf/descriptor.h"

namespace waybill::codegen {

// INVALID_ARGUMENT if one of Waybill's options is misused.
absl::StatusOr<model::File> Describe(const google::protobuf::FileDescriptor& file);

}  // namespace waybill::codegen
