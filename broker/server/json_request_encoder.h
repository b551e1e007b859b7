#pragma once

#include <memory>

#include "broker/core/request_encoder.h"

namespace waybill::server {

// Reads JSON by the same rules as the command line and the HTTP API.
std::shared_ptr<core::RequestEncoder> NewJsonRequestEncoder();

}  // namespace waybill::server
