#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "waybill/admin.h"
#include "waybill/client.h"
#include "waybill/client_options.h"

namespace waybill::testing {

struct TestBrokerOptions {
  std::string node = "test";
  // As [[application]] in a configuration file.
  std::vector<admin::ApplicationSettings> applications{};
  // What its wall clock shows at first: 2030-01-01.
  absl::Time start = absl::FromUnixSeconds(1'893'456'000);
  // As [[node]] and [[route]]. Each broker of a network has its own clock, and settles by itself.
  std::vector<admin::NodeSettings> nodes{};
  std::vector<admin::RouteSettings> routes{};
  // As [[schedule]]. They fire as Advance() moves the clock.
  std::vector<admin::ScheduleSettings> schedules{};
};

// The real broker inside the test's process, with its store in memory and a clock that moves only when
// told. It listens on a free loopback port, so tests may run side by side. Its methods are for one thread,
// and throw std::runtime_error where the test cannot go on.
//
//   TestBroker broker;
//   ServiceApplication application("Mail", broker.client_options());
//   application.Add(mail).Start();
//   MailProxy(broker.Connect("Shop"), "Mail").SendSms(sms, {.delay = absl::Hours(1)});
//   broker.Advance(absl::Hours(1));   // back once the handler has run
class TestBroker {
 public:
  explicit TestBroker(const TestBrokerOptions& options = {});
  TestBroker(const TestBroker&) = delete;
  TestBroker& operator=(const TestBroker&) = delete;
  ~TestBroker();

  const std::string& address() const;
  // `options`, with this broker's address.
  ClientOptions client_options(ClientOptions options = {}) const;
  Client Connect(std::string_view application, ClientOptions options = {}) const;
  Admin admin() const;

  absl::Time now() const;

  // Waits until the broker has nothing left to do at this time, and no instance holds a message. Calls
  // that it has not accepted yet do not count. Throws after 30 real seconds.
  void Settle();

  // Settles, then moves the clock from timer to timer and settles at each. So one call can take a message
  // through all its retries.
  void Advance(absl::Duration span);

  // Moves the wall clock alone, either way, as an operator or NTP might.
  void StepWallClock(absl::Duration step);

  // Drops every connection and all that is not in the store, and starts again. Clients reconnect.
  void Restart();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace waybill::testing
