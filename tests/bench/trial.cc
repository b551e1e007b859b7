#include "tests/bench/trial.h"

#include "absl/strings/str_cat.h"
#include "tests/support/eventually.h"

namespace waybill::bench {

void AwaitCount(const std::function<uint64_t()>& count, uint64_t goal) {
  for (uint64_t seen = count(); seen < goal; seen = count()) {
    Require(test_support::Eventually([&] { return count() > seen; }),
            absl::StrCat("stalled at ", seen, " of ", goal));
  }
}

}  // namespace waybill::bench
