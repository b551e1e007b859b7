#pragma once

namespace waybill::internal {

// Tells a client's I/O thread that there is something to send. Thread-safe, and harmless once the client has
// closed. Only Schedule() may be called under a lock that the I/O thread takes.
class Flusher {
 public:
  virtual ~Flusher() = default;

  // The I/O thread sends it, with whatever has gathered by then.
  virtual void Schedule() = 0;
  // This thread writes it if the I/O thread is waiting. That saves a wake-up, but gathers no batch.
  virtual void FlushNow() = 0;
  // For a thread that expects to add more at once. It is written when enough has gathered, at
  // FlushDeferred(), or within about a millisecond, whichever is first.
  virtual void Defer() = 0;
  virtual void FlushDeferred() = 0;
};

}  // namespace waybill::internal
