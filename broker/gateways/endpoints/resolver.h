#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/gateways/endpoints/event_loop.h"

namespace waybill::endpoints {

// Looks up host names with the system's resolver, and caches the addresses.
//
// libcurl's own resolver takes a thread for each request, and blocks its caller when a request is given up
// during a lookup. This one has a bounded number of threads, which exist only while there are lookups. Hosts
// whose last lookup was slow get at most half of them.
class Resolver {
 public:
  // Numeric, and IPv6 in brackets.
  using Addresses = std::vector<std::string>;
  using Callback = std::function<void(const absl::StatusOr<Addresses>&)>;

  explicit Resolver(EventLoop& loop);
  // Does not wait for lookups, since nothing can interrupt one.
  ~Resolver();

  // Calls `done` later. Addresses older than `max_age` are looked up again, but still used if that is slow.
  void Resolve(const std::string& name, absl::Duration max_age, Callback done);

 private:
  class ThreadPool;
  struct Host {
    explicit Host(EventLoop& loop) : slow_timer(loop) {}

    absl::StatusOr<Addresses> addresses;
    Clock::time_point resolved_at;
    bool is_resolving = false;
    bool was_slow = false;
    std::vector<Callback> waiters;
    Timer slow_timer;
  };

  static void OnResolved(Host& host, absl::StatusOr<Addresses> addresses, bool was_slow);
  static void AnswerWaiters(Host& host);

  EventLoop& loop_;
  const std::shared_ptr<ThreadPool> pool_;
  std::map<std::string, Host> hosts_;
};

}  // namespace waybill::endpoints
