#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>

#include "tests/support/broker_process.h"
#include "tests/support/relay.h"

namespace waybill::shipping_test {

// The shipping sample as real processes: the shop's broker with two instances of Shipping, and the depot's
// with Stock and Carrier. The link between the brokers goes through a relay.
class Sites {
 public:
  // The services come first, starting with the instances of Shipping.
  static constexpr size_t kProcesses = 6;

  Sites();

  const test_support::BrokerProcess& shop() const { return shop_; }

  // Sends SIGKILL, and starts the process again.
  void Crash(size_t process);
  // Stops one of the instances of Shipping with SIGTERM, and starts this release in its place.
  void Deploy(size_t instance, const std::string& release);
  void SetLinkDown(bool is_down);

 private:
  struct ServiceProcess {
    std::string application;
    std::string release = "1";
    std::unique_ptr<test_support::Process> process{};
  };

  void Start(ServiceProcess& service) const;

  test_support::BrokerProcess depot_;
  test_support::Relay relay_{depot_.address()};
  test_support::BrokerProcess shop_;
  std::array<ServiceProcess, 4> services_{{{"Shipping"}, {"Shipping"}, {"Stock"}, {"Carrier"}}};
};

}  // namespace waybill::shipping_test
