// Linked into each program under ThreadSanitizer, which cannot see the locks of an uninstrumented gRPC.
// It shows that an operation starts before any completion that it causes, as TSan assumes of sockets too.

#include <dlfcn.h>
#include <grpc/grpc.h>

#include <atomic>

namespace {

std::atomic<unsigned> operations;

template <typename Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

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
