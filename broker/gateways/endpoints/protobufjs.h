#pragma once

#include "broker/gateways/endpoints/descriptors.h"

namespace waybill::endpoints {

// Corrects what makes the descriptors of protobuf.js, and so of Node.js's @grpc/reflection, invalid: missing
// imports, and wrong map entries, extensions and ranges. Valid files stay as they are.
void RepairProtobufJsFiles(FilesByName& files);

}  // namespace waybill::endpoints
