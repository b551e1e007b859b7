#pragma once

#include "import/config_writer.h"

namespace waybill::dotnetmq {

// Sets the keys of [broker] that follow from these two settings, either of which may be null.
absl::Status WriteStorage(const Element* type, const Element* connection_string, ConfigWriter& writer);

}  // namespace waybill::dotnetmq
