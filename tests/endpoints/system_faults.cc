// Preloaded into a broker, this makes the system's resolver and threads misbehave.
//
// A host under .stuck.test never resolves, one under .good.test is 127.0.0.1, and no other name under .test
// exists. While the file "no-threads" is in the working folder, the endpoints' thread cannot start others.

#include <dlfcn.h>
#include <netdb.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>

extern "C" int getaddrinfo(const char* host, const char* service, const addrinfo* hints, addrinfo** result) {
  static const auto real = reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"));
  const std::string_view name = host == nullptr ? "" : host;
  while (name.ends_with(".stuck.test")) pause();
  if (name.ends_with(".good.test")) return real("127.0.0.1", service, hints, result);
  return name.ends_with(".test") ? EAI_NONAME : real(host, service, hints, result);
}

extern "C" int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*),
                              void* argument) noexcept {
  static const auto real = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  if (std::string_view(name.data()) == "wb-endpoints" && access("no-threads", F_OK) == 0) return EAGAIN;
  return real(thread, attributes, run, argument);
}
