#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <stdexcept>
#include <string>
#include <utility>

#include "tests/support/eventually.h"
#include "waybill/admin.h"
#include "waybill/client.h"

namespace waybill::durable_test {

using test_support::Eventually;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline constexpr absl::Duration kLongWait = absl::Seconds(test_support::kPatience.count());

template <typename T>
T Value(absl::StatusOr<T> value) {
  if (!value.ok()) throw std::runtime_error(value.status().ToString());
  return *std::move(value);
}

inline admin::NodeStatus StatusOf(const Client& client) {
  admin::Request request;
  request.mutable_status();
  return Value(Admin(client).Ask(std::move(request))).status();
}

}  // namespace waybill::durable_test
