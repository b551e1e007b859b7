#pragma once

#include "import/draft.h"

namespace waybill::dotnetmq {

// The draft must have its nodes and applications.
absl::Status WriteRoutes(const Element& root, Draft& draft);

}  // namespace waybill::dotnetmq
