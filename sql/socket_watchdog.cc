#include "sql/socket_watchdog.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace waybill::sql {
namespace {

// Descriptors by inode, which unlike a descriptor is not soon used again.
using Sockets = std::map<ino_t, int>;

int PeerPort(int descriptor) {
  // An IPv4 address has its port at the same place.
  sockaddr_in6 peer{};
  socklen_t size = sizeof peer;
  if (getpeername(descriptor, reinterpret_cast<sockaddr*>(&peer), &size) != 0) return 0;
  return peer.sin6_family == AF_INET || peer.sin6_family == AF_INET6 ? ntohs(peer.sin6_port) : 0;
}

absl::StatusOr<Sockets> SocketsConnectedTo(int port) {
  Sockets sockets;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; !error && entry != end;
       entry.increment(error)) {
    int descriptor = -1;
    struct stat status{};
    if (absl::SimpleAtoi(entry->path().filename().native(), &descriptor) && PeerPort(descriptor) == port &&
        fstat(descriptor, &status) == 0) {
      sockets.emplace(status.st_ino, descriptor);
    }
  }
  if (error) return absl::UnavailableError("cannot read /proc/self/fd: " + error.message());
  return sockets;
}

}  // namespace

absl::StatusOr<std::unique_ptr<SocketWatchdog>> SocketWatchdog::ForSocketOpenedBy(
    absl::FunctionRef<absl::Status()> log_in, int port, absl::Duration timeout) {
  const absl::StatusOr<Sockets> before = SocketsConnectedTo(port);
  if (!before.ok()) return before.status();
  if (absl::Status logged_in = log_in(); !logged_in.ok()) return logged_in;
  absl::StatusOr<Sockets> opened = SocketsConnectedTo(port);
  if (!opened.ok()) return opened.status();
  std::erase_if(*opened, [&](const auto& entry) { return before->contains(entry.first); });
  if (opened->empty()) return std::unique_ptr<SocketWatchdog>();
  if (opened->size() > 1) return absl::UnavailableError("another thread has logged in at the same moment");
  // With a descriptor of its own it cannot hit another socket after the driver has closed this one.
  const int copy = fcntl(opened->begin()->second, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) return absl::ErrnoToStatus(errno, "cannot watch the connection");
  try {
    return std::make_unique<SocketWatchdog>(copy, timeout);
  } catch (const std::system_error& error) {
    close(copy);
    return absl::UnavailableError(absl::StrCat("cannot start a thread: ", error.what()));
  }
}

SocketWatchdog::~SocketWatchdog() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  stop_.notify_one();
  thread_.join();
  close(socket_);
}

void SocketWatchdog::Arm() {
  const std::scoped_lock lock(mutex_);
  deadline_ = Clock::now() + absl::ToChronoMilliseconds(timeout_);
}

absl::Status SocketWatchdog::Disarm() {
  const std::scoped_lock lock(mutex_);
  deadline_.reset();
  if (!has_fired_) return absl::OkStatus();
  return absl::UnavailableError(absl::StrCat("the server has not answered for ",
                                             absl::FormatDuration(timeout_),
                                             "; it is frozen, or has no synchronous replica"));
}

// No deadline that is set while it sleeps can come before it wakes, so Arm() need not wake it.
void SocketWatchdog::Run() {
  pthread_setname_np(pthread_self(), "wb-sql-watch");
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (deadline_ && Clock::now() >= *deadline_) {
      has_fired_ = true;
      shutdown(socket_, SHUT_RDWR);
      return;
    }
    stop_.wait_until(lock, deadline_.value_or(Clock::now() + absl::ToChronoMilliseconds(timeout_)));
  }
}

}  // namespace waybill::sql
