#pragma once

#include <pthread.h>

#include "absl/status/status.h"

namespace waybill::internal {

// Whether a client started this thread. A client is never destroyed on such a thread, which it has to join.
inline thread_local bool on_client_thread = false;
// Whether this is an I/O thread. User code that runs there must not wait for a broker, since nothing is read
// meanwhile.
inline thread_local bool on_io_thread = false;

inline absl::Status WaitOnIoThreadError() {
  return absl::FailedPreconditionError("an inline handler or callback must not wait for a broker");
}

// Each of a client's threads calls this first. `name` has at most 15 characters.
inline void InitClientThread(const char* name) {
  on_client_thread = true;
  pthread_setname_np(pthread_self(), name);
}

}  // namespace waybill::internal
