#include "cli/stream_call.h"

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/call_flags.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/replies.h"
#include "rpc/client/gateway_api.h"

namespace waybill::cli {
namespace {

// How long the thread that waits for input may take to notice the end of the call.
constexpr std::chrono::milliseconds kInputPollInterval{50};

// Lets threads wait for a change of a stream. A thread takes the count, looks at the stream, and then waits.
class ChangeCounter {
 public:
  void Add() {
    const std::scoped_lock lock(mutex_);
    ++count_;
    changed_.notify_all();
  }
  uint64_t count() {
    const std::scoped_lock lock(mutex_);
    return count_;
  }
  void AwaitMoreThan(uint64_t seen, const std::stop_token& stop = {}) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return count_ > seen; });
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  uint64_t count_ = 0;
};

// One thread sends the requests while another prints the replies, so that neither side waits for the other.
class StreamRun {
 public:
  StreamRun(const Client& client, view::Schema& schema, StreamPlan plan)
      : client_(client), schema_(schema), plan_(std::move(plan)) {}

  absl::Status Run() {
    RawCall call{.method = plan_.name};
    if (plan_.streaming == Streaming::kServer) call.payload = *plan_.request;
    stream_ = gateway_api::PendingStream::Start(client_, plan_.to, std::move(call), plan_.streaming,
                                                plan_.options, [this] { changes_.Add(); });
    absl::Status input;
    std::jthread sender([&](const std::stop_token& stop) { input = SendRequests(stop); });
    absl::Status output = PrintReplies();
    sender.request_stop();
    sender.join();
    if (!input.ok()) return input;
    if (!output.ok()) return output;
    const absl::StatusOr<std::string> result = stream_->result();
    if (!result.ok()) return CloseAfterFailure(client_, result.status(), /*is_direct=*/true);
    if (plan_.streaming == Streaming::kClient) PrintOne(*result);
    return absl::OkStatus();
  }

 private:
  absl::Status SendRequests(const std::stop_token& stop) {
    if (plan_.streaming == Streaming::kServer) return absl::OkStatus();
    const absl::StatusOr<bool> sent_all = plan_.request ? Send(*plan_.request, stop) : SendLines(stop);
    if (!sent_all.ok()) {
      stream_->Cancel(absl::CancelledError("the caller has no valid request to send"));
      changes_.Add();
    } else if (*sent_all) {
      stream_->CloseWrites();
    }
    return sent_all.status();
  }

  // These two give false if the call has ended first.
  absl::StatusOr<bool> SendLines(const std::stop_token& stop) {
    for (LineReader lines; !lines.ended();) {
      if (stop.stop_requested()) return false;
      if (const absl::StatusOr<bool> filled = lines.Fill(kInputPollInterval); !filled.ok())
        return filled.status();
      while (const std::optional<LineReader::Line> line = lines.Take()) {
        absl::StatusOr<std::string> request = Encode(*line);
        if (!request.ok()) return request.status();
        if (!Send(*std::move(request), stop)) return false;
      }
    }
    return true;
  }

  bool Send(std::string request, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const uint64_t seen = changes_.count();
      if (stream_->writable()) return stream_->Write(std::move(request)).ok();
      changes_.AwaitMoreThan(seen, stop);
    }
    return false;
  }

  absl::StatusOr<std::string> Encode(const LineReader::Line& line) const {
    const auto message = schema_.FromJson(*plan_.method->input_type(), line.text);
    absl::StatusOr<std::string> request =
        message.ok() ? gateway_api::EncodePayload(**message) : message.status();
    if (request.ok()) return request;
    return absl::InvalidArgumentError(
        absl::StrCat("line ", line.number, ": ", request.status().message(), "; the call is cancelled"));
  }

  // Returns once the call is done, or with an error once the output has failed.
  absl::Status PrintReplies() {
    while (true) {
      const uint64_t seen = changes_.count();
      if (const std::optional<std::string> reply = stream_->TryRead()) {
        PrintOne(*reply);
        if (!OutputHasFailed()) continue;
      }
      if (absl::Status flushed = Flush(); !flushed.ok() || stream_->done()) return flushed;
      changes_.AwaitMoreThan(seen);
    }
  }

  void PrintOne(const std::string& reply) const {
    PrintReply(stream_->id(), {reply, schema_.ToJson(*plan_.method->output_type(), reply)}, plan_.json);
  }

  const Client& client_;
  view::Schema& schema_;
  const StreamPlan plan_;
  ChangeCounter changes_;
  std::unique_ptr<gateway_api::PendingStream> stream_;
};

}  // namespace

absl::Status CallStream(const Client& client, view::Schema& schema, StreamPlan plan) {
  return StreamRun(client, schema, std::move(plan)).Run();
}

}  // namespace waybill::cli
