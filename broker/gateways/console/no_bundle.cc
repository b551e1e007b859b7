// For a build with WAYBILL_CONSOLE off.
#include "broker/gateways/console/bundle.h"

namespace waybill::console {

std::span<const BundledFile> BundledFiles() { return {}; }

}  // namespace waybill::console
