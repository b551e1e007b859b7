#pragma once

#include <pthread.h>

namespace waybill::internal {

// Whether a client started this thread. A client is never destroyed on such a thread, which it has to join.
inline thread_local bool on_client_thread = false;

// Each of a client's threads calls this first. `name` has at most 15 characters.
inline void InitClientThread(const char* name) {
  on_client_thread = true;
  pthread_setname_np(pthread_self(), name);
}

}  // namespace waybill::internal
