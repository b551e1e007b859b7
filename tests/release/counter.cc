// The service and the caller of rolling_upgrade.sh. It uses only the API of release 0.1, and is built with
// both releases.
//
//   upgrade_counter Counter|Mirror     hosts that application
//   upgrade_counter load STOP_FILE     makes calls until the file exists, and ends with 1 at a wrong result
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <map>
#include <mutex>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "counter.waybill.h"
#include "waybill/service_application.h"

namespace upgrade {
namespace {

constexpr int kKeys = 50;
constexpr absl::Duration kBetweenCalls = absl::Milliseconds(5);
constexpr int kCallsInReport = 100;
constexpr absl::Duration kPatience = absl::Minutes(1);

absl::Status TakeNext(waybill::Context& context, const Number& number) {
  Number& last = context.State<Number>();
  if (number.value() != last.value() + 1)
    return absl::InvalidArgumentError(
        absl::StrCat(number.key(), " got ", number.value(), " after ", last.value()));
  last = number;
  return absl::OkStatus();
}

class Counter final : public CounterSkeleton {
 public:
  absl::StatusOr<Number> Count(waybill::Context& context, const Number& number) override {
    if (absl::Status taken = TakeNext(context, number); !taken.ok()) return taken;
    context.Send("Mirror", CounterMethods::kMirror, number);
    return number;
  }
  absl::Status Mirror(waybill::Context& context, const Number& number) override {
    return TakeNext(context, number);
  }
  absl::StatusOr<Number> Read(waybill::Context& context, const Number& /*number*/) override {
    return context.State<Number>();
  }
};

[[noreturn]] void Fail(const std::string& why) {
  std::cerr << why << "\n";
  std::_Exit(1);
}

// Starts calls at a steady rate, whether or not the earlier ones have ended.
class Load {
 public:
  explicit Load(const waybill::Client& client) : counter_(client, "Counter"), mirror_(client, "Mirror") {}

  void RunUntilExists(const std::string& stop_file) {
    for (int call = 0; !std::filesystem::exists(stop_file); ++call) {
      Start(absl::StrCat("key-", call % kKeys));
      absl::SleepFor(kBetweenCalls);
    }
    AwaitResults();
    for (const auto& [key, last] : sent_) {
      AwaitState(counter_, last);
      AwaitState(mirror_, last);
    }
    std::cout << "exact: " << started_ << " calls\n";
  }

 private:
  void Start(const std::string& key) {
    Number& number = sent_[key];
    number.set_key(key);
    number.set_value(number.value() + 1);
    ++started_;
    counter_.async().Count(number).OnDone(
        [this, number, start = absl::Now()](const absl::StatusOr<Number>& reply) {
          if (!reply.ok()) Fail("a call has failed: " + reply.status().ToString());
          if (reply->key() != number.key() || reply->value() != number.value())
            Fail("a call got another's reply");
          NoteResult(absl::Now() - start);
        });
  }

  void NoteResult(absl::Duration took) {
    const std::scoped_lock lock(mutex_);
    slowest_ = std::max(slowest_, took);
    if (++ended_ % kCallsInReport != 0) return;
    std::cout << "results " << ended_ << " slowest_ms " << absl::ToInt64Milliseconds(slowest_) << "\n"
              << std::flush;
    slowest_ = absl::ZeroDuration();
  }

  bool HasAllResults() {
    const std::scoped_lock lock(mutex_);
    return ended_ == started_;
  }

  void AwaitResults() {
    for (const absl::Time deadline = absl::Now() + kPatience; !HasAllResults();
         absl::SleepFor(kBetweenCalls)) {
      if (absl::Now() > deadline) Fail("some calls have no result");
    }
  }

  static void AwaitState(const CounterProxy& proxy, const Number& last) {
    for (const absl::Time deadline = absl::Now() + kPatience;; absl::SleepFor(kBetweenCalls)) {
      const absl::StatusOr<Number> state = proxy.Read(last);
      if (!state.ok()) Fail("a state cannot be read: " + state.status().ToString());
      if (state->value() == last.value()) return;
      if (absl::Now() > deadline)
        Fail(absl::StrCat(last.key(), " has ", state->value(), " of ", last.value()));
    }
  }

  const CounterProxy counter_;
  const CounterProxy mirror_;
  std::map<std::string, Number> sent_;
  int64_t started_ = 0;
  std::mutex mutex_;
  // Guarded by `mutex_`.
  int64_t ended_ = 0;
  absl::Duration slowest_;
};

int MakeCalls(const std::string& stop_file) {
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Load");
  if (!client.ok()) Fail(client.status().ToString());
  Load(*client).RunUntilExists(stop_file);
  return 0;
}

}  // namespace
}  // namespace upgrade

int main(int argc, char** argv) {
  if (argc == 3 && std::string(argv[1]) == "load") return upgrade::MakeCalls(argv[2]);
  if (argc != 2) upgrade::Fail("usage: upgrade_counter APPLICATION | upgrade_counter load STOP_FILE");
  upgrade::Counter counter;
  return waybill::ServiceApplication(argv[1], {.concurrency = 4}).Add(counter).Run(1, argv);
}
