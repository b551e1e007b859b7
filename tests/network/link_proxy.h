#pragma once

#include <string>

#include "tests/support/relay.h"

namespace waybill::network_test {

// What a link runs through: two relays in a row, so that either end can lose it unnoticed by the other.
class LinkProxy {
 public:
  explicit LinkProxy(const std::string& listener) : far_(listener) {}

  const std::string& address() const { return near_.address(); }
  int connections() const { return far_.connections(); }

  // Both ends notice, and the link stays down until Repair().
  void Cut() {
    near_.SetRefusing(true);
    near_.Cut();
  }
  void Repair() { near_.SetRefusing(false); }

  // These break the present connection only.
  void Swallow() { near_.Swallow(); }
  void CloseForDiallerOnly() {
    far_.Swallow();
    near_.Cut();
  }
  void CloseForListenerOnly() {
    near_.Swallow();
    far_.Cut();
  }

 private:
  test_support::Relay far_;
  test_support::Relay near_{far_.address()};
};

}  // namespace waybill::network_test
