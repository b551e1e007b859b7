// Linked into each program under AddressSanitizer. PostgreSQL's ODBC driver 13.02 leaks one result object
// when a statement's first execution finds its connection lost. The driver has no symbols, so a suppression
// would have to name all of it.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>

namespace {

constexpr size_t kResultBytes = 320;
constexpr int16_t kSqlError = -1;

// The last block of that size that this thread has allocated and not freed.
thread_local const void* last_result;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizer's and ODBC's names.
extern "C" {

void __lsan_ignore_object(const void* block);

void __sanitizer_malloc_hook(const void* block, size_t size) {
  if (size == kResultBytes) last_result = block;
}

void __sanitizer_free_hook(const void* block) {
  if (block == last_result) last_result = nullptr;
}

int16_t SQLExecute(void* statement) {
  static auto* const real = reinterpret_cast<decltype(SQLExecute)*>(dlsym(RTLD_NEXT, __func__));
  last_result = nullptr;
  const int16_t outcome = real(statement);
  if (outcome == kSqlError && last_result != nullptr) __lsan_ignore_object(last_result);
  return outcome;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
