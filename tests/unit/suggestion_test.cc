#include "broker/core/common/suggestion.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

namespace waybill::core {
namespace {

TEST(SuggestionTest, ItLooksAtFewNamesHoweverManyThereAre) {
  std::map<std::string, bool> names = {{"Tracking", true}};
  for (int i = 0; i < 5000; ++i) names.emplace("Tenant" + std::to_string(i), true);
  for (const bool wanted : {true, false}) {
    for (const char* typo : {"Trackng", "Tenant99999", "x", ""}) {
      int looked_at = 0;
      NamesNear(names, typo, [&](bool /*value*/) {
        ++looked_at;
        return wanted;
      });
      EXPECT_LE(looked_at, 32) << typo;
    }
  }
  EXPECT_THAT(NamesNear(names, "Trackng", [](bool value) { return value; }), testing::Contains("Tracking"));
}

}  // namespace
}  // namespace waybill::core
