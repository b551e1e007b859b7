#include "waybill/testing/test_broker.h"

#include <algorithm>
#include <atomic>
#include <optional>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/calendar/schedule_checks.h"
#include "broker/calendar/zones.h"
#include "broker/server/broker.h"
#include "broker/storage/store/borrowed_store.h"
#include "broker/storage/store/memory_store.h"

namespace waybill::testing {
namespace {

constexpr absl::Duration kSettleTimeout = absl::Seconds(30);

template <typename T>
T OrThrow(absl::StatusOr<T> value) {
  if (!value.ok()) throw std::runtime_error(absl::StrCat("TestBroker: ", value.status().message()));
  return *std::move(value);
}

}  // namespace

struct TestBroker::Impl {
  void Start() {
    broker = OrThrow(server::Broker::Start(
        config, {.open_store = [this] { return std::make_unique<store::BorrowedStore>(store); },
                 .clock = [this] { return ReadClocks(); }}));
    config.listen = broker->addresses();
  }

  core::Now ReadClocks() const {
    const core::Millis since_start = elapsed;
    return {.wall = wall_start + since_start, .steady = since_start};
  }

  // Returns how long it is until the next timer.
  core::Millis Settle() const {
    const std::optional<core::Millis> next = broker->AwaitIdle(kSettleTimeout);
    if (!next)
      throw std::runtime_error(
          "TestBroker: it does not settle; does a handler or a receiver hold a message?");
    return *next;
  }

  config::Config config;
  std::atomic<core::Millis> wall_start = 0;
  std::atomic<core::Millis> elapsed = 0;
  store::MemoryStore store;
  std::unique_ptr<server::Broker> broker;
  std::optional<Admin> admin;
};

TestBroker::TestBroker(const TestBrokerOptions& options) : impl_(std::make_unique<Impl>()) {
  impl_->config.settings.node = options.node;
  impl_->config.settings.applications = options.applications;
  impl_->config.settings.nodes = options.nodes;
  impl_->config.settings.routes = options.routes;
  impl_->config.settings.schedules = options.schedules;
  impl_->config.settings.delivers_time = true;
  for (const admin::ScheduleSettings& schedule : options.schedules) {
    absl::Status valid = calendar::CheckSchedule(schedule);
    valid.Update(calendar::LoadZone(schedule.zone()).status());
    if (!valid.ok()) throw std::runtime_error(absl::StrCat("TestBroker: ", valid.message()));
  }
  impl_->config.listen = {"127.0.0.1:0"};
  impl_->wall_start = absl::ToUnixMillis(options.start);
  impl_->Start();
}

TestBroker::~TestBroker() = default;

const std::string& TestBroker::address() const { return impl_->config.listen.front(); }

ClientOptions TestBroker::client_options(ClientOptions options) const {
  options.broker = address();
  return options;
}

Client TestBroker::Connect(std::string_view application, ClientOptions options) const {
  return OrThrow(Client::Connect(application, client_options(std::move(options))));
}

Admin TestBroker::admin() const {
  if (!impl_->admin) impl_->admin.emplace(Connect("admin"));
  return *impl_->admin;
}

absl::Time TestBroker::now() const { return absl::FromUnixMillis(impl_->ReadClocks().wall); }

void TestBroker::Settle() { impl_->Settle(); }

void TestBroker::Advance(absl::Duration span) {
  core::Millis left = absl::ToInt64Milliseconds(span);
  for (core::Millis next = impl_->Settle(); left > 0; next = impl_->Settle()) {
    const core::Millis step = std::min(left, next);
    impl_->elapsed += step;
    left -= step;
  }
}

void TestBroker::StepWallClock(absl::Duration step) {
  impl_->wall_start += absl::ToInt64Milliseconds(step);
  Settle();
}

void TestBroker::Restart() {
  impl_->admin.reset();
  impl_->broker.reset();
  impl_->Start();
}

}  // namespace waybill::testing
