#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/container/btree_map.h"
#include "absl/status/status.h"
#include "broker/core/application/rate_meter.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

class FifoTable;

// An application's limits on starts and on running handlers: for all its calls, for a method, and for each
// tenant. A batch is one start and one handler.
class Limiter {
 public:
  // The limit that a call has met.
  struct Wait {
    bool of_method = false;
    bool of_tenant = false;
    // On the steady clock. kNever if it waits for a handler to end.
    Millis until = kNever;
  };

  // Takes new settings. It remembers past starts, but the caller must count the running handlers again.
  void Configure(const admin::ApplicationSettings& settings);

  bool empty() const { return scopes_.empty(); }
  bool has_rates() const { return has_rates_; }
  std::set<std::string, std::less<>> LimitedMethods() const;

  // Nothing if the call may start now. Otherwise the widest limit that it has met.
  std::optional<Wait> Check(const wire::Message& call, Millis now) const;
  std::string Describe(const Wait& wait, const wire::Message& call) const;
  // RESOURCE_EXHAUSTED if the queue holds as many messages of the tenant as it may.
  absl::Status CheckRoom(const wire::Message& message, const FifoTable& fifos) const;

  void OnStarted(const wire::Message& call, Millis now);
  void CountRunning(const wire::Message& call);
  void OnEnded(const wire::Message& call);

 private:
  struct Rule {
    bool empty() const { return rate.interval == 0 && max_running == 0; }

    RateMeter::Rule rate{};
    // As it was written.
    std::string rate_text{};
    uint32_t max_running = 0;
  };
  struct Usage {
    // Zero if a call may start.
    Millis BlockedUntil(const Rule& rule, Millis now) const;

    RateMeter meter;
    uint32_t running = 0;
  };
  // The application, or one of its methods.
  struct Scope {
    Rule all;
    Rule per_tenant;
    uint64_t max_messages_per_tenant = 0;

    Usage usage;
    // Tenants that have not been active lately are removed.
    absl::btree_map<std::string, Usage> tenants;
    size_t sweep_at_size = 0;
  };
  // By method. The application's has an empty name.
  using Scopes = std::map<std::string, Scope, std::less<>>;

  static Rule RuleFrom(const std::string& rate, uint32_t burst, uint32_t max_running);
  template <typename Settings>
  void AddScope(const std::string& method, const Settings& settings, Scopes& old);
  // Calls visit(rule, usage) for each limit that applies to the call.
  template <typename Visit>
  void ForEachUsage(const wire::Message& call, Visit visit);
  void Sweep(Millis now);

  Scopes scopes_;
  bool has_rates_ = false;
};

}  // namespace waybill::core
