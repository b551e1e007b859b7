#pragma once

#include <optional>
#include <string_view>

namespace waybill::console {

// A file of the web console, which is embedded in the program.
struct Asset {
  std::string_view content_type;
  std::string_view bytes;
};

// `path` is such as "/" or "/console.js".
std::optional<Asset> FindAsset(std::string_view path);

}  // namespace waybill::console
