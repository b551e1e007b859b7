#pragma once

namespace waybill::transport {

// Makes a transport's Poll() return. Thread-safe, and harmless once the transport is gone.
class Waker {
 public:
  virtual ~Waker() = default;
  virtual void Wake() = 0;
};

}  // namespace waybill::transport
