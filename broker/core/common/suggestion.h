#pragma once

#include <algorithm>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

namespace waybill::core {

// The names in a sorted map that lie next to `name`, or all of them if there are few. An error message takes
// its "did you mean" from these, so that it costs the same however many names there are.
template <typename SortedMap, typename Filter>
std::vector<std::string> NamesNear(const SortedMap& map, std::string_view name, Filter wanted) {
  constexpr size_t kFew = 32;
  constexpr int kNeighboursPerSide = 2;
  std::vector<std::string> names;
  const auto add = [&](auto first, auto last) {
    for (; first != last; ++first) {
      if (wanted(first->second)) names.push_back(first->first);
    }
  };
  if (map.size() <= kFew || name.size() < 2) {
    add(map.begin(), std::ranges::next(map.begin(), kFew, map.end()));
    return names;
  }
  // A slip in the first letters moves a name far from the one that was meant.
  std::string swapped(name);
  std::swap(swapped[0], swapped[1]);
  std::set<std::string> spellings = {std::string(name)};
  for (std::string spelling : {std::string(name), swapped}) {
    spelling[1] = absl::ascii_tolower(spelling[1]);
    for (const char first : {absl::ascii_tolower(spelling[0]), absl::ascii_toupper(spelling[0])})
      spellings.insert(first + spelling.substr(1));
  }
  for (const std::string& spelling : spellings) {
    const auto at = map.lower_bound(spelling);
    add(std::ranges::prev(at, kNeighboursPerSide, map.begin()),
        std::ranges::next(at, kNeighboursPerSide, map.end()));
  }
  return names;
}

}  // namespace waybill::core
