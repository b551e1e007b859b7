#include "cli/input.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

constexpr size_t kChunkBytes = size_t{64} << 10;
// No broker can be set to take a larger message.
constexpr size_t kMaxPayloadBytes = size_t{512} << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Appends what one read gives, and says whether the input goes on.
absl::StatusOr<bool> AppendChunk(std::string& bytes) {
  const size_t before = bytes.size();
  bytes.resize(before + kChunkBytes);
  const ssize_t size = read(STDIN_FILENO, &bytes[before], kChunkBytes);
  if (size < 0) return absl::ErrnoToStatus(errno, "cannot read standard input");
  bytes.resize(before + size);
  return size > 0;
}

absl::Status TooLarge(absl::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat(what, " is over ", view::SizeText(kMaxPayloadBytes),
                                                 ", the most that a message can hold"));
}

}  // namespace

bool InputIsTerminal() { return isatty(STDIN_FILENO) == 1; }

absl::StatusOr<std::string> ReadAllInput() {
  std::string bytes;
  while (bytes.size() <= kMaxPayloadBytes) {
    const absl::StatusOr<bool> more = AppendChunk(bytes);
    if (!more.ok()) return more.status();
    if (!*more) return bytes;
  }
  return TooLarge("standard input");
}

absl::Status DropByteOrderMark(std::string& text) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return absl::InvalidArgumentError("the input is UTF-16; save it as UTF-8");
  }
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  return absl::OkStatus();
}

absl::StatusOr<bool> LineReader::Fill(std::chrono::milliseconds wait) {
  if (line_.size() > kMaxPayloadBytes) return TooLarge(absl::StrCat("line ", lines_ + 1));
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN, .revents = 0};
  const int ready = poll(&input, 1, static_cast<int>(wait.count()));
  if (ready < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "cannot wait for standard input");
  if (ready <= 0) return false;

  chunk_ = std::string(unread_);
  absl::StatusOr<bool> more = AppendChunk(chunk_);
  unread_ = {};
  if (!more.ok()) return more;
  ended_ = !*more;
  if (!std::exchange(started_, true)) {
    if (absl::Status utf8 = DropByteOrderMark(chunk_); !utf8.ok()) return utf8;
  }
  unread_ = chunk_;
  return true;
}

bool LineReader::CompleteLine() {
  if (unread_.empty()) return ended_ && !line_.empty();
  if (std::exchange(after_cr_, false) && unread_.front() == '\n') unread_.remove_prefix(1);
  const size_t end = std::min(unread_.find_first_of("\r\n"), unread_.size());
  line_ += unread_.substr(0, end);
  unread_.remove_prefix(end);
  if (unread_.empty()) return ended_ && !line_.empty();
  after_cr_ = unread_.front() == '\r';
  unread_.remove_prefix(1);
  return true;
}

std::optional<LineReader::Line> LineReader::Take() {
  while (CompleteLine()) {
    Line line{.number = ++lines_, .text = std::exchange(line_, {})};
    if (line.text.find_first_not_of(" \t") != std::string::npos) return line;
  }
  return std::nullopt;
}

}  // namespace waybill::cli
