#include "broker/gateways/endpoints/resolver.h"

#include <netdb.h>

#include <array>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::endpoints {
namespace {

constexpr int kMaxLookupThreads = 16;
constexpr absl::Duration kSlowLookup = absl::Seconds(1);

absl::Status CannotResolve(const std::string& name, absl::string_view why) {
  return absl::UnavailableError(absl::StrCat("cannot resolve the host ", name, ": ", why));
}

// Blocks.
absl::StatusOr<Resolver::Addresses> LookUp(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(name.c_str(), nullptr, &hints, &first))
    return CannotResolve(name, gai_strerror(error));
  Resolver::Addresses addresses;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(entry->ai_addr, entry->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0)
      addresses.push_back(entry->ai_family == AF_INET6 ? absl::StrCat("[", text.data(), "]") : text.data());
  }
  freeaddrinfo(first);
  return addresses;
}

}  // namespace

// Thread-safe. Its threads are detached and keep it alive, so that a stuck lookup cannot hold up a shutdown.
class Resolver::ThreadPool : public std::enable_shared_from_this<ThreadPool> {
 public:
  struct Lookup {
    std::string name;
    bool expected_slow = false;
    // Runs on the loop.
    std::function<void(absl::StatusOr<Addresses>, bool was_slow)> done;
  };

  explicit ThreadPool(EventLoop& loop) : loop_(&loop) {}

  void Submit(Lookup lookup) {
    const std::scoped_lock lock(mutex_);
    const bool may_start = threads_ < (lookup.expected_slow ? kMaxLookupThreads / 2 : kMaxLookupThreads);
    if (const absl::Status started = may_start ? StartThread() : absl::OkStatus(); threads_ == 0)
      return Report(lookup, CannotResolve(lookup.name, started.message()), lookup.expected_slow);
    (lookup.expected_slow ? slow_ : quick_).push_back(std::move(lookup));
  }

  void Shutdown() {
    const std::scoped_lock lock(mutex_);
    loop_ = nullptr;
    quick_.clear();
    slow_.clear();
  }

 private:
  absl::Status StartThread() {
    try {
      std::thread([self = shared_from_this()] { self->Work(); }).detach();
    } catch (const std::system_error& error) {
      return absl::ResourceExhaustedError(absl::StrCat("cannot start a thread: ", error.what()));
    }
    ++threads_;
    return absl::OkStatus();
  }

  void Work() {
    pthread_setname_np(pthread_self(), "wb-resolver");
    std::unique_lock lock(mutex_);
    while (!quick_.empty() || (!slow_.empty() && threads_ <= kMaxLookupThreads / 2)) {
      std::deque<Lookup>& queue = quick_.empty() ? slow_ : quick_;
      const Lookup lookup = std::move(queue.front());
      queue.pop_front();
      lock.unlock();
      const Clock::time_point start = Clock::now();
      const absl::StatusOr<Addresses> addresses = LookUp(lookup.name);
      lock.lock();
      Report(lookup, addresses, TimeSince(start) > kSlowLookup);
    }
    --threads_;
  }

  void Report(const Lookup& lookup, const absl::StatusOr<Addresses>& addresses, bool was_slow) {
    if (loop_ != nullptr)
      loop_->Post([done = lookup.done, addresses, was_slow] { done(addresses, was_slow); });
  }

  std::mutex mutex_;
  EventLoop* loop_;
  int threads_ = 0;
  std::deque<Lookup> quick_;
  std::deque<Lookup> slow_;
};

Resolver::Resolver(EventLoop& loop) : loop_(loop), pool_(std::make_shared<ThreadPool>(loop)) {}
Resolver::~Resolver() { pool_->Shutdown(); }

void Resolver::Resolve(const std::string& name, absl::Duration max_age, Callback done) {
  Host& host = hosts_.try_emplace(name, loop_).first->second;
  const bool lookup_is_overdue = host.is_resolving && !host.slow_timer.is_set();
  if (host.addresses.ok() && (TimeSince(host.resolved_at) < max_age || lookup_is_overdue))
    return loop_.Post([done = std::move(done), addresses = host.addresses] { done(addresses); });
  host.waiters.push_back(std::move(done));
  if (std::exchange(host.is_resolving, true)) return;
  if (host.addresses.ok()) host.slow_timer.Set(kSlowLookup, [&host] { AnswerWaiters(host); });
  pool_->Submit({name, host.was_slow, [&host](absl::StatusOr<Addresses> addresses, bool was_slow) {
                   OnResolved(host, std::move(addresses), was_slow);
                 }});
}

void Resolver::OnResolved(Host& host, absl::StatusOr<Addresses> addresses, bool was_slow) {
  host.addresses = std::move(addresses);
  host.resolved_at = Clock::now();
  host.is_resolving = false;
  host.was_slow = was_slow;
  host.slow_timer.Clear();
  AnswerWaiters(host);
}

void Resolver::AnswerWaiters(Host& host) {
  for (const Callback& waiter : std::exchange(host.waiters, {})) waiter(host.addresses);
}

}  // namespace waybill::endpoints
