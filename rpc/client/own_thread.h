#pragma once

#include <pthread.h>

namespace waybill::internal {

// Whether this thread belongs to a client, which therefore must not be destroyed on it.
inline thread_local bool on_own_thread = false;

// `name` has at most 15 characters.
inline void AdoptThread(const char* name) {
  on_own_thread = true;
  pthread_setname_np(pthread_self(), name);
}

}  // namespace waybill::internal
