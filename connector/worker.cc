#include "connector/worker.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::connector {
namespace {

constexpr absl::Duration kFirstPause = absl::Milliseconds(100);
constexpr absl::Duration kLongestPause = absl::Seconds(3);
constexpr absl::Duration kKeepAliveInterval = absl::Milliseconds(200);
// A lasting error is logged this often.
constexpr std::chrono::minutes kReminderInterval{1};
// Warnings can quote what senders wrote, so the number that it remembers is bounded.
constexpr size_t kMaxWarnings = 100;

}  // namespace

void Pause(const std::stop_token& stop, absl::Duration duration) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, absl::ToChronoMilliseconds(duration),
                                         [] { return false; });
}

Worker::Worker(Flow flow, Log log)
    : flow_(std::move(flow)),
      log_(std::move(log)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Worker::Abort() {
  RequestStop();
  abort_.request_stop();
}

void Worker::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    absl::Status error = Open();
    if (error.ok()) error = MoveUntilFailure(stop);
    if (error.ok()) break;
    if (source_ && !source_->StaysOpen()) source_.reset();
    sink_.reset();
    if (LogFailure(error)) running_ = false;
    BackOff(stop);
  }
  source_.reset();
  sink_.reset();
  finished_ = true;
}

absl::Status Worker::Open() {
  const FlowContext context{.report_wait =
                                [this](const std::string& reason) {
                                  if (LogFailure(absl::UnavailableError(reason))) running_ = false;
                                },
                            .warn_once = [this](const std::string& warning) { WarnOnce(warning); },
                            .abort = abort_.get_token()};
  // The sink comes first, so that nothing is taken that has nowhere to go.
  absl::StatusOr<std::unique_ptr<Sink>> sink = flow_.open_sink(context);
  if (!sink.ok()) return sink.status();
  sink_ = *std::move(sink);
  if (source_) return absl::OkStatus();
  absl::StatusOr<std::unique_ptr<Source>> source = flow_.open_source(context);
  if (!source.ok()) return source.status();
  source_ = *std::move(source);
  return absl::OkStatus();
}

absl::Status Worker::MoveUntilFailure(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (absl::Status moved = MoveBatch(); !moved.ok()) return moved;
    if (!std::exchange(running_, true)) LogStatus(Severity::kInfo, "running");
  }
  return absl::OkStatus();
}

absl::Status Worker::MoveBatch() {
  absl::StatusOr<Batch> batch = source_->Take();
  if (!batch.ok()) return batch.status();
  if (batch->empty()) return sink_->Idle();
  absl::Status status = sink_->Put(*batch);
  // What was delivered before a failure is settled too, or else it would be sent again.
  if (absl::Status settled = source_->Settle(*batch); !settled.ok()) return status.ok() ? settled : status;
  for (const Message& message : *batch) Report(message);
  const auto deferred = std::ranges::find(*batch, Disposition::kDeferred, &Message::disposition);
  if (!status.ok() || deferred == batch->end()) return status;
  if (!source_->SkipsDeferred()) return deferred->reason;
  LogFailure(deferred->reason);
  return absl::OkStatus();
}

void Worker::BackOff(const std::stop_token& stop) {
  pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
  for (absl::Duration left = pause_; left > absl::ZeroDuration() && !stop.stop_requested();
       left -= kKeepAliveInterval) {
    Pause(stop, std::min(left, kKeepAliveInterval));
    if (source_) source_->KeepAlive();
  }
}

void Worker::Report(const Message& message) {
  if (message.disposition == Disposition::kDelivered) {
    pause_ = absl::ZeroDuration();
    if (!log_.verbose) return;
    log_.write(Severity::kInfo, absl::StrCat(flow_.name, ": delivered ", message.label, ", ",
                                             message.payload.size(), " bytes"));
  } else if (message.disposition == Disposition::kRefused || message.disposition == Disposition::kSetAside) {
    log_.write(Severity::kError,
               absl::StrCat(flow_.name, ": set ", message.label, " aside: ", message.reason.message()));
  }
}

bool Worker::LogFailure(const absl::Status& error) {
  const auto now = std::chrono::steady_clock::now();
  std::erase_if(recent_errors_, [&](const auto& logged) { return now - logged.second >= kReminderInterval; });
  if (!recent_errors_.emplace(error.message(), now).second) return false;
  LogStatus(Severity::kWarning, absl::StrCat("will try again: ", error.message()));
  return true;
}

void Worker::WarnOnce(const std::string& warning) {
  if (warnings_.size() == kMaxWarnings || !warnings_.insert(warning).second) return;
  log_.write(Severity::kWarning, absl::StrCat(flow_.name, ": ", warning));
  if (warnings_.size() == kMaxWarnings)
    log_.write(Severity::kWarning,
               absl::StrCat(flow_.name, ": further warnings of new kinds are not logged"));
}

void Worker::LogStatus(Severity severity, const std::string& text) const {
  log_.write(severity, absl::StrCat(flow_.name, ": ", text));
  if (flow_.on_status) flow_.on_status(severity, text);
}

}  // namespace waybill::connector
