#pragma once

#include <string>
#include <string_view>

#include "tests/support/descriptor.h"

namespace waybill::test_support {

// A free TCP port on 127.0.0.1, which the kernel gives to nobody else while this lives. It refuses
// connections until Listen() is called or a server is told its address.
class LoopbackPort {
 public:
  LoopbackPort();

  // "127.0.0.1:PORT".
  const std::string& address() const { return address_; }
  const Descriptor& socket() const { return socket_; }

  void Listen() const;

 private:
  Descriptor socket_;
  std::string address_;
};

// Connects to "127.0.0.1:PORT". The descriptor is -1 if nobody listens there.
Descriptor ConnectToLoopback(std::string_view address);

}  // namespace waybill::test_support
