#pragma once

#include "import/config_writer.h"

namespace waybill::dotnetmq {

// The writer must have its nodes and applications.
absl::Status WriteRoutes(const Element& root, ConfigWriter& writer);

}  // namespace waybill::dotnetmq
