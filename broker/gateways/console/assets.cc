#include "broker/gateways/console/assets.h"

#include "broker/gateways/console/bundle.h"

namespace waybill::console {

std::optional<Asset> FindAsset(std::string_view path) {
  if (path == "/") path = "/index.html";
  for (const BundledFile& file : BundledFiles()) {
    if (file.path == path) return file.asset;
  }
  return std::nullopt;
}

}  // namespace waybill::console
