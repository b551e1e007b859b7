// Linked into each program under ThreadSanitizer, which cannot see the order that uninstrumented
// libraries keep.

#include <dlfcn.h>
#include <grpc/grpc.h>

#include <atomic>
#include <cstdint>

#include "absl/status/status.h"

namespace {

std::atomic<unsigned> operations;

template <typename Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// An operation starts before any completion that it causes, as TSan assumes of sockets too.
grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static auto* const real = Real<decltype(grpc_call_start_batch)>(__func__);
  operations.fetch_add(1, std::memory_order_release);
  return real(call, ops, nops, tag, reserved);
}

grpc_event grpc_completion_queue_next(grpc_completion_queue* cq, gpr_timespec deadline, void* reserved) {
  static auto* const real = Real<decltype(grpc_completion_queue_next)>(__func__);
  const grpc_event event = real(cq, deadline, reserved);
  if (event.type == GRPC_OP_COMPLETE) operations.load(std::memory_order_acquire);
  return event;
}

#if ABSL_LTS_RELEASE_VERSION == 20220623
// The copies of a Status share a count. Its header raises the count, and its library would lower it unseen.
void absl::Status::UnrefNonInlined(uintptr_t rep) {
  auto* const shared = RepToPointer(rep);
  if (shared->ref.fetch_sub(1, std::memory_order_acq_rel) == 1) delete shared;
}
#endif
