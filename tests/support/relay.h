#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "tests/support/loopback.h"

namespace waybill::test_support {

// Passes TCP connections on to a server on loopback, and fails as a network does. Thread-safe.
class Relay {
 public:
  // `target` is "127.0.0.1:PORT".
  explicit Relay(std::string target);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  // What clients dial in place of the target.
  const std::string& address() const { return port_.address(); }

  // Closes the present connections, so that both ends notice. Later ones work.
  void Cut();
  // From now on the present connections pass nothing, not even a close. Later ones work.
  void Swallow();
  // While set, each new connection is closed at once.
  void SetRefusing(bool refusing) { refusing_ = refusing; }

  // How many connections it has passed on.
  int connections() const { return connections_; }

 private:
  class Link;

  void Accept();

  const std::string target_;
  LoopbackPort port_;
  std::atomic<bool> refusing_ = false;
  std::atomic<int> connections_ = 0;
  std::mutex mutex_;
  std::list<Link> links_;
  std::thread acceptor_;
};

}  // namespace waybill::test_support
