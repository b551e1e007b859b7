#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/config/config.h"
#include "broker/core/notice.h"
#include "broker/core/now.h"
#include "broker/store/store.h"

namespace waybill::server {

// What the program around a broker supplies.
struct Surroundings {
  // Called at the start, and again after a commit has failed.
  std::function<absl::StatusOr<std::unique_ptr<store::Store>>()> open_store{};
  // By default, the machine's clocks.
  std::function<core::Now()> clock{};
  // Hears what an operator should know, one line at a time, from the broker's threads.
  std::function<void(core::Severity, const std::string&)> log{};
};

// A running broker: its listeners, its loop thread and its store thread. Thread-safe.
class Broker {
 public:
  // Returns once the store is loaded and clients can connect.
  static absl::StatusOr<std::unique_ptr<Broker>> Start(const config::Config& config,
                                                       Surroundings surroundings);

  // Commits what is pending, ends every connection and closes the store.
  virtual ~Broker() = default;

  // Where it listens, with each port 0 replaced by the port it got.
  virtual const std::vector<std::string>& addresses() const = 0;

  // Applies new settings. The node's name cannot change.
  virtual absl::Status Reload(const core::Settings& settings) = 0;

  // Waits until nothing is left to do at the clock's present time: every write is committed, every due
  // timer has fired, and every delivery has its outcome. Returns how long it is until the next timer,
  // or nothing if the wait took longer than `timeout`.
  virtual std::optional<core::Millis> AwaitIdle(absl::Duration timeout) = 0;
};

}  // namespace waybill::server
