// Linked into each program under AddressSanitizer, to pass over three known leaks of libraries. PostgreSQL's
// ODBC driver has no symbols, so a suppression would have to name all of it.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>

namespace {

// The driver 13.02 leaks the encoding's name for each connection. It also leaks one result object when a
// statement's first execution finds its connection lost.
constexpr size_t kEncodingBytes = sizeof "UTF8";
constexpr size_t kResultBytes = 320;
constexpr int16_t kSqlError = -1;

thread_local bool is_connecting;
// The last block of a result's size that this thread has allocated and not freed.
thread_local const void* last_result;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the sanitizer's and ODBC's names.
extern "C" {

void __lsan_ignore_object(const void* block);

// c-ares 1.18, which only gRPC calls, leaks the name when it looks up "localhost".
const char* __lsan_default_suppressions() { return "leak:libcares.so"; }
const char* __lsan_default_options() { return "print_suppressions=0"; }

void __sanitizer_malloc_hook(const void* block, size_t size) {
  if (size == kResultBytes) last_result = block;
  if (size == kEncodingBytes && is_connecting) __lsan_ignore_object(block);
}

void __sanitizer_free_hook(const void* block) {
  if (block == last_result) last_result = nullptr;
}

int16_t SQLDriverConnect(void* connection, void* window, void* in, int16_t in_size, void* out,
                         int16_t out_capacity, int16_t* out_size, uint16_t completion) {
  static auto* const real = reinterpret_cast<decltype(SQLDriverConnect)*>(dlsym(RTLD_NEXT, __func__));
  is_connecting = true;
  const int16_t outcome = real(connection, window, in, in_size, out, out_capacity, out_size, completion);
  is_connecting = false;
  return outcome;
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
