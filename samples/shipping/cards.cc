#include "samples/shipping/cards.h"

#include <algorithm>
#include <fstream>
#include <system_error>

#include "absl/strings/ascii.h"

namespace shipping {

absl::Status CardProvider::Check(const std::string& card) const {
  if (card.size() == 16 && std::ranges::all_of(card, absl::ascii_isdigit)) return absl::OkStatus();
  return absl::InvalidArgumentError("a card's number has 16 digits");
}

absl::StatusOr<std::string> CardProvider::Charge(const Order& order,
                                                 const std::string& idempotency_key) const {
  if (order.card().ends_with("0002")) return absl::FailedPreconditionError("the card is declined");
  std::string payment = idempotency_key;
  std::ranges::replace(payment, '/', '-');
  std::error_code ignored;
  std::filesystem::create_directories(folder_, ignored);
  std::ofstream file(folder_ / payment);
  file << order.id() << ' ' << order.cents() << '\n' << std::flush;
  if (!file) return absl::UnavailableError("the payment provider cannot be reached");
  return payment;
}

}  // namespace shipping
