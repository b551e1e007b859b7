#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "shipping.pb.h"

namespace shipping {

// Stands in for a payment provider, which is outside Waybill. It writes a file for each payment, with the
// order and the amount. Thread-safe.
class CardProvider {
 public:
  explicit CardProvider(std::filesystem::path folder) : folder_(std::move(folder)) {}

  absl::Status Check(const std::string& card) const;
  // Returns the payment's name. As with a real provider, a repeat with the same idempotency key charges
  // nothing more. A card that ends in 0002 is declined.
  absl::StatusOr<std::string> Charge(const Order& order, const std::string& idempotency_key) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace shipping
