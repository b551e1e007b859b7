#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "waybill/fake_stream.h"
#include "waybill/stream.h"

namespace waybill::testing {

// The reader and writer for calling a streaming handler straight from a unit test. They never wait.
//
//   TestStream<RouteNote, RouteNote> stream({first, second});
//   EXPECT_TRUE(guide.RouteChat(context, stream.reader(), stream.writer()).ok());
//   EXPECT_EQ(stream.replies().size(), 1);
template <typename Request, typename Response>
class TestStream final : private internal::HandlerStream {
 public:
  explicit TestStream(const std::vector<Request>& requests = {})
      : requests_(internal::EncodeItems(requests)) {}

  StreamReader<Request>& reader() { return reader_; }
  StreamWriter<Response>& writer() { return writer_; }

  // These are for before the handler runs.
  // The call is cancelled once the handler has read and written this many items in all, and wants another.
  void CancelAfter(size_t items) { items_left_ = items; }
  // What StreamWriter::Resume() gives.
  void SetStoredReplies(uint64_t count) { stored_replies_ = count; }

  // These are for after it has returned.
  std::vector<Response> replies() const { return internal::DecodeItems<Response>(replies_); }
  const Headers& headers() const { return headers_; }
  const Headers& trailers() const { return trailers_; }

 private:
  bool CountItem() {
    if (items_left_ == 0) status_.Update(absl::CancelledError("the caller cancelled the call"));
    if (status_.ok()) --items_left_;
    return status_.ok();
  }

  std::optional<std::string> Read() override {
    const std::scoped_lock lock(mutex_);
    if (requests_read_ == requests_.size() || !CountItem()) return std::nullopt;
    return requests_[requests_read_++];
  }

  absl::Status Write(std::string item) override {
    const std::scoped_lock lock(mutex_);
    if (CountItem()) replies_.push_back(std::move(item));
    return status_;
  }

  void Fail(const absl::Status& why) override {
    const std::scoped_lock lock(mutex_);
    status_.Update(why);
  }

  absl::Status status() const override {
    const std::scoped_lock lock(mutex_);
    return status_;
  }

  absl::Status SendHeaders(const Headers& sent) override {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(sent_headers_, true) || !replies_.empty())
      return absl::FailedPreconditionError("headers are sent at most once, and before the first reply");
    headers_ = sent;
    return status_;
  }

  absl::Status SetTrailers(const Headers& sent) override {
    const std::scoped_lock lock(mutex_);
    trailers_ = sent;
    return absl::OkStatus();
  }

  absl::StatusOr<uint64_t> Resume() override { return stored_replies_; }

  mutable std::mutex mutex_;
  const std::vector<std::string> requests_;
  size_t requests_read_ = 0;
  std::vector<std::string> replies_;
  size_t items_left_ = std::numeric_limits<size_t>::max();
  uint64_t stored_replies_ = 0;
  absl::Status status_;
  bool sent_headers_ = false;
  Headers headers_;
  Headers trailers_;
  StreamReader<Request> reader_{*this};
  StreamWriter<Response> writer_{*this};
};

}  // namespace waybill::testing
