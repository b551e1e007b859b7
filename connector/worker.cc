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
// A lasting trouble is logged this often.
constexpr std::chrono::minutes kReminderInterval{1};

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

void Worker::Run(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const absl::Status trouble = Serve(stop);
    if (trouble.ok()) return;
    if (Complain(trouble)) running_ = false;
    pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
    Pause(stop, pause_);
  }
}

absl::Status Worker::Serve(const std::stop_token& stop) {
  // The sink comes first, so that nothing is taken that has nowhere to go.
  const absl::StatusOr<std::unique_ptr<Sink>> sink = flow_.open_sink([this](const std::string& text) {
    if (Complain(absl::UnavailableError(text))) running_ = false;
  });
  if (!sink.ok()) return sink.status();
  const absl::StatusOr<std::unique_ptr<Source>> source = flow_.open_source();
  if (!source.ok()) return source.status();
  while (!stop.stop_requested()) {
    if (absl::Status moved = Move(**source, **sink); !moved.ok()) return moved;
    if (!std::exchange(running_, true)) Announce(Severity::kInfo, "running");
  }
  return absl::OkStatus();
}

absl::Status Worker::Move(Source& source, Sink& sink) {
  absl::StatusOr<Batch> batch = source.Take();
  if (!batch.ok()) return batch.status();
  if (batch->empty()) return sink.Idle();
  absl::Status status = sink.Put(*batch);
  // What was delivered before a failure is settled too, or else it would be sent again.
  if (absl::Status settled = source.Settle(*batch); !settled.ok()) return status.ok() ? settled : status;
  for (const Parcel& parcel : *batch) Report(parcel);
  const auto deferred = std::ranges::find(*batch, Fate::kDeferred, &Parcel::fate);
  if (!status.ok() || deferred == batch->end()) return status;
  if (!source.RepeatsDeferred()) return deferred->why;
  Complain(deferred->why);
  return absl::OkStatus();
}

void Worker::Report(const Parcel& parcel) {
  if (parcel.fate == Fate::kDelivered) {
    pause_ = absl::ZeroDuration();
    if (!log_.verbose) return;
    log_.write(Severity::kInfo,
               absl::StrCat(flow_.name, ": delivered ", parcel.label, ", ", parcel.payload.size(), " bytes"));
  } else if (parcel.fate == Fate::kRefused || parcel.fate == Fate::kSetAside) {
    log_.write(Severity::kError,
               absl::StrCat(flow_.name, ": set ", parcel.label, " aside: ", parcel.why.message()));
  }
}

bool Worker::Complain(const absl::Status& trouble) {
  const auto now = std::chrono::steady_clock::now();
  if (trouble.message() == last_trouble_.message() && now - last_complaint_ < kReminderInterval) return false;
  last_trouble_ = trouble;
  last_complaint_ = now;
  Announce(Severity::kWarning, absl::StrCat("will try again: ", trouble.message()));
  return true;
}

void Worker::Announce(Severity severity, const std::string& text) const {
  log_.write(severity, absl::StrCat(flow_.name, ": ", text));
  if (flow_.witness) flow_.witness(severity, text);
}

}  // namespace waybill::connector
