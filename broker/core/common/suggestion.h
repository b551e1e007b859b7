#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::core {

// The names in a sorted map that lie next to `name`, or all of them if there are few. An error message takes
// its "did you mean" from these, so that it costs the same however many names there are.
template <typename SortedMap, typename Filter>
std::vector<std::string> NamesNear(const SortedMap& map, std::string_view name, Filter wanted) {
  constexpr size_t kFew = 32;
  constexpr int kNeighboursPerSide = 4;
  auto first = map.begin();
  auto last = map.end();
  if (map.size() > kFew) {
    first = last = map.lower_bound(name);
    std::ranges::advance(first, -kNeighboursPerSide, map.begin());
    std::ranges::advance(last, kNeighboursPerSide, map.end());
  }
  std::vector<std::string> names;
  for (; first != last; ++first) {
    if (wanted(first->second)) names.push_back(first->first);
  }
  return names;
}

}  // namespace waybill::core
