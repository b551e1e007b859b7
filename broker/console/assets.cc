#include "broker/console/assets.h"

namespace waybill::console {

std::optional<Asset> FindAsset(std::string_view /*path*/) { return std::nullopt; }

}  // namespace waybill::console
