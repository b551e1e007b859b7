#pragma once

#include "broker/gateways/endpoints/descriptors.h"

namespace waybill::endpoints {

// Corrects what makes the descriptors of protobuf.js, and so of Node.js's @grpc/reflection, invalid: they
// list no imports, misname the entry types of maps, and end reserved ranges one too early. Valid files stay
// as they are.
void RepairProtobufJsFiles(FilesByName& files);

}  // namespace waybill::endpoints
