#pragma once

#include "broker/core/common/authorizer.h"

namespace waybill::core {

using Permit = Authorizer;

}  // namespace waybill::core
