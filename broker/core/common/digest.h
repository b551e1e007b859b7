#pragma once

#include "rpc/wire/digest.h"

namespace waybill::core {

using wire::Digest;

}  // namespace waybill::core
