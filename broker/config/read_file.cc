#include "broker/config/read_file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/time/time.h"

namespace waybill::config {
namespace {

absl::Status LastSystemError() {
  const int error = errno;
  return {absl::ErrnoToStatusCode(error), std::generic_category().message(error)};
}

}  // namespace

absl::StatusOr<std::string> ReadFileUpTo(const std::string& path, size_t max_bytes,
                                         std::chrono::milliseconds timeout) {
  using Clock = std::chrono::steady_clock;
  // Without O_NONBLOCK, opening a FIFO waits for a writer, however long that takes.
  pollfd file{
      .fd = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY), .events = POLLIN, .revents = 0};
  if (file.fd < 0) return LastSystemError();
  const absl::Cleanup closer = [&file] { close(file.fd); };

  const Clock::time_point deadline = Clock::now() + timeout;
  std::string text;
  std::array<char, 4096> chunk{};
  while (text.size() <= max_bytes) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    const int ready = poll(&file, 1, left > 0 ? static_cast<int>(left) : 0);
    if (ready == 0) {
      return absl::DeadlineExceededError("it is a pipe or a device that has not ended within " +
                                         absl::FormatDuration(absl::FromChrono(timeout)));
    }
    const ssize_t size = ready < 0 ? -1 : read(file.fd, chunk.data(), chunk.size());
    if (size == 0) break;
    if (size > 0) {
      text.append(chunk.data(), size);
    } else if (errno != EINTR && errno != EAGAIN) {
      return LastSystemError();
    }
  }
  return text;
}

}  // namespace waybill::config
