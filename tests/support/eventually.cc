#include "tests/support/eventually.h"

#include <algorithm>
#include <thread>

namespace waybill::test_support {

bool Eventually(const std::function<bool()>& condition, std::chrono::seconds patience) {
  constexpr std::chrono::milliseconds kLongestPause{20};
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (std::chrono::milliseconds pause{1}; !condition(); pause = std::min(2 * pause, kLongestPause)) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace waybill::test_support
