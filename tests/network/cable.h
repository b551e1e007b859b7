#pragma once

#include <string>

#include "tests/support/relay.h"

namespace waybill::network_test {

// What a link runs through: two relays in a row, so that each end can be left in the dark by itself.
class Cable {
 public:
  explicit Cable(const std::string& listener) : far_(listener) {}

  const std::string& address() const { return near_.address(); }
  int connections() const { return far_.connections(); }

  // Both ends notice, and the link stays down until Mend().
  void Cut() {
    near_.SetRefusing(true);
    near_.Cut();
  }
  void Mend() { near_.SetRefusing(false); }

  // These spoil the present connection only.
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
