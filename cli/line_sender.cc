#include "cli/line_sender.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/failure.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "view/payloads.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxLinesInFlight = 1024;

// Notes which lines failed. One cause often fails every line in flight, so a run of them is one note.
class FailedLines {
 public:
  void Add(int64_t line, const absl::Status& failure) {
    const bool unknown = ProgressOf(failure) == Progress::kMayHaveRun;
    std::string cause = absl::StrCat(CallError(failure).message(), unknown ? " (outcome unknown)" : "");
    if (cause != cause_) EndRun();
    if (cause_.empty()) first_ = line;
    cause_ = std::move(cause);
    last_ = line;
    ++count_;
    any_unknown_ = any_unknown_ || unknown;
  }

  void EndRun() {
    if (cause_.empty()) return;
    const std::string lines =
        first_ == last_ ? absl::StrCat("line ", first_) : absl::StrCat("lines ", first_, " to ", last_);
    Note(absl::StrCat(lines, ": ", std::exchange(cause_, {})));
  }

  int64_t count() const { return count_; }
  bool any_unknown() const { return any_unknown_; }

 private:
  std::string cause_;
  int64_t first_ = 0;
  int64_t last_ = 0;
  int64_t count_ = 0;
  bool any_unknown_ = false;
};

class LineSender {
 public:
  LineSender(const Client& client, const SendPlan& plan) : client_(client), plan_(plan) {}

  absl::Status Run() {
    while (ShouldContinue() && !input_.ended()) Step();
    while (!in_flight_.empty()) FinishOldest();
    failed_.EndRun();
    return Outcome();
  }

 private:
  struct InFlight {
    int64_t line;
    Call<std::string> call;
    Clock::time_point started;
  };

  bool ShouldContinue() {
    if (StopRequested()) stop_.Update(absl::CancelledError("interrupted"));
    return stop_.ok() && failed_.count() == 0;
  }

  // Reads input while there is any, so that many lines share one commit. When it pauses, waits for an
  // outcome.
  void Step() {
    stop_.Update(Flush());
    const absl::StatusOr<bool> came =
        input_.Fill(in_flight_.empty() ? kStopCheckInterval : std::chrono::milliseconds(0));
    stop_.Update(came.status());
    if (!came.value_or(false) && !in_flight_.empty()) FinishOldest();
    while (ShouldContinue()) {
      std::optional<LineReader::Line> line = input_.Take();
      if (!line) break;
      Start(*std::move(line));
    }
    all_taken_ = input_.ended() && ShouldContinue();
  }

  void Start(LineReader::Line line) {
    CallOptions options = plan_.options;
    if (!options.idempotency_key.empty()) absl::StrAppend(&options.idempotency_key, ":", line.number);
    const Call<std::string> call = client_.Start(plan_.to, plan_.CallWith(std::move(line.text)), options);
    in_flight_.push_back({line.number, call, Clock::now()});
    last_line_ = line.number;
    // A line that the client itself refuses has no id. Learning why at once keeps later lines from passing
    // it.
    const size_t most = call.id().empty() ? 0 : kMaxLinesInFlight - 1;
    while (in_flight_.size() > most) FinishOldest();
  }

  void FinishOldest() {
    const InFlight oldest = std::move(in_flight_.front());
    in_flight_.pop_front();
    absl::StatusOr<std::string> result = oldest.call.Result(absl::ZeroDuration());
    if (!result.ok()) {
      stop_.Update(Flush());
      result = Await(oldest);
    }
    if (!result.ok()) return failed_.Add(oldest.line, result.status());
    failed_.EndRun();
    printer_.Print(oldest.call, *result, view::JsonObject().Number("line", oldest.line));
  }

  // Each line has the whole timeout from its own start.
  absl::StatusOr<std::string> Await(const InFlight& sent) const {
    const absl::Duration timeout = plan_.options.timeout.value();
    const absl::Duration left = timeout - absl::FromChrono(Clock::now() - sent.started);
    absl::StatusOr<std::string> result = sent.call.Result(std::max(left, absl::ZeroDuration()));
    if (!absl::IsDeadlineExceeded(result.status()) || ProgressOf(result.status()) != Progress::kMayHaveRun)
      return result;
    // The library's own text would name only the last part of the wait.
    return absl::DeadlineExceededError(absl::StrCat("no answer within ", absl::FormatDuration(timeout)));
  }

  absl::Status Outcome() const {
    if (failed_.count() == 0 && stop_.ok()) return absl::OkStatus();
    client_.Close(absl::ZeroDuration()).IgnoreError();
    const std::string rest = all_taken_ ? "" : absl::StrCat("; nothing after line ", last_line_, " was sent");
    if (failed_.count() == 0)
      return {stop_.code(), absl::StrCat(stop_.message(), last_line_ == 0 ? "" : rest)};
    const absl::Status summary =
        absl::AbortedError(absl::StrCat(view::Counted(failed_.count(), "line"), " failed", rest));
    return failed_.any_unknown() ? WithUnknownOutcome(summary) : summary;
  }

  const Client& client_;
  const SendPlan& plan_;
  OutcomePrinter printer_{plan_};
  LineReader input_;
  std::deque<InFlight> in_flight_;
  FailedLines failed_;
  // Why no more input is taken, other than a failed line.
  absl::Status stop_;
  int64_t last_line_ = 0;
  bool all_taken_ = false;
};

}  // namespace

void OutcomePrinter::Print(const Call<std::string>& call, const std::string& reply, view::JsonObject json) {
  std::string text = call.id().ToString();
  json.Text("id", text);
  if (plan_.request) {
    text = reply;
    view::Payload{reply}.AddTo(json, "reply");
  } else if (!plan_.topic.empty()) {
    absl::StrAppend(&text, " ", view::Counted(call.subscribers(), "subscriber"));
    json.Number("subscribers", call.subscribers());
    if (call.subscribers() == 0 && !std::exchange(noted_no_subscriber_, true))
      Note(absl::StrCat("no application subscribes to ", plan_.topic, ", so its events are dropped"));
  }
  cli::Print(plan_.json ? json.ToString() : view::Printable(text));
}

absl::Status SendLines(const Client& client, const SendPlan& plan) {
  CatchStopSignals();
  return LineSender(client, plan).Run();
}

}  // namespace waybill::cli
