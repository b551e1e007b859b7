#pragma once

#include <span>

#include "waybill/message.pb.h"

namespace waybill::core {

// One schema for instances of several releases: the first, with the services, methods, types and fields that
// only later ones in the list have. A schema that cannot be combined with those before it is left out.
wire::Schema MergeSchemas(std::span<const wire::Schema* const> newest_first);

}  // namespace waybill::core
