#pragma once

#include <span>
#include <string_view>

#include "broker/gateways/console/assets.h"

namespace waybill::console {

struct BundledFile {
  std::string_view path;
  Asset asset;
};

// Defined in a file that bundle.js writes, or in no_bundle.cc.
std::span<const BundledFile> BundledFiles();

}  // namespace waybill::console
