#pragma once

#include <chrono>
#include <functional>

namespace waybill::test_support {

// How long any wait goes on. It is far more than a busy machine needs, so only a fault reaches it.
inline constexpr std::chrono::seconds kPatience{60};

// Asks `condition` again and again, until it holds or `patience` is used up.
//
//   ASSERT_TRUE(Eventually([&] { return client.connected(); }));
[[nodiscard]] bool Eventually(const std::function<bool()>& condition,
                              std::chrono::seconds patience = kPatience);

}  // namespace waybill::test_support
