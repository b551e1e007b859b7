// Hosts the log service until SIGTERM or SIGINT.
#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "logs.waybill.h"

namespace {

using sample::Filter;
using sample::Line;
using sample::Summary;

// The last lines, numbered from zero. Thread-safe, since streaming handlers run side by side.
class RecentLines {
 public:
  void Add(Line line) {
    const std::scoped_lock lock(mutex_);
    lines_.push_back(std::move(line));
    if (lines_.size() > kKept) {
      lines_.pop_front();
      ++first_;
    }
    added_.notify_all();
  }

  // Waits a moment for the line with this number, or for the oldest after it, and moves the number past it.
  std::optional<Line> Next(uint64_t& number) {
    std::unique_lock lock(mutex_);
    if (!added_.wait_for(lock, std::chrono::milliseconds(100),
                         [&] { return number < first_ + lines_.size(); }))
      return std::nullopt;
    number = std::max(number, first_);
    return lines_[number++ - first_];
  }

 private:
  static constexpr size_t kKept = 1000;

  std::mutex mutex_;
  std::condition_variable added_;
  std::deque<Line> lines_;
  uint64_t first_ = 0;
};

class LogService final : public sample::LogsSkeleton {
 public:
  absl::StatusOr<Summary> Upload(waybill::Context& /*context*/, waybill::StreamReader<Line>& lines) override {
    Summary summary;
    while (std::optional<Line> line = lines.Read()) {
      recent_.Add(*std::move(line));
      summary.set_lines(summary.lines() + 1);
    }
    if (!lines.status().ok()) return lines.status();
    return summary;
  }

  absl::Status Follow(waybill::Context& context, const Filter& filter,
                      waybill::StreamWriter<Line>& lines) override {
    for (uint64_t number = 0; !context.cancelled();) {
      const std::optional<Line> line = recent_.Next(number);
      if (!line || line->text().find(filter.text()) == std::string::npos) continue;
      if (absl::Status written = lines.Write(*line); !written.ok()) return written;
    }
    return absl::CancelledError();
  }

 private:
  RecentLines recent_;
};

}  // namespace

int main(int argc, char** argv) {
  LogService logs;
  return waybill::ServiceApplication("Logs").Add(logs).Run(argc, argv);
}
