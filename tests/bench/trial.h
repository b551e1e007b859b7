#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "tests/support/broker_process.h"
#include "waybill/admin.h"
#include "waybill/client.h"

namespace waybill::bench {

// A figure means nothing once a step has gone wrong, so each of these throws.
inline void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}
inline void Must(const absl::Status& status) { Require(status.ok(), status.ToString()); }
template <typename T>
T Must(absl::StatusOr<T> value) {
  Must(value.status());
  return *std::move(value);
}

// Waits for as long as `count` keeps rising, until it reaches `goal`.
void AwaitCount(const std::function<uint64_t()>& count, uint64_t goal);

// One broker's process with its default settings and one queue, and what is measured of it.
class Trial {
 public:
  static constexpr const char* kQueue = "Backlog";
  static constexpr size_t kPayloadBytes = 256;

  explicit Trial(std::string_view scenario);

  const Client& client() const { return client_; }
  Client Connect(std::string_view application) const;
  admin::ApplicationStatus QueueStatus() const;

  // Sends random bytes, which do not compress. It waits only while many sends are unconfirmed.
  void Send(const CallOptions& options = {});
  void AwaitSent();

  // Notes the store's size, kills the broker with SIGKILL, and times it until it answers again.
  void CrashAndRestart();
  void Note(std::string_view name, const std::string& json_value);
  // Waits until the store has stopped shrinking, and gives all figures as a JSON object.
  std::string Finish();

 private:
  uint64_t PeakResidentBytes() const;
  uint64_t StoreBytes() const;

  test_support::BrokerProcess broker_;
  Client client_;
  std::mt19937_64 random_;
  std::deque<Call<std::string>> unconfirmed_;
  uint64_t peak_before_restart_ = 0;
  std::string json_;
};

}  // namespace waybill::bench
