#include "rpc/client/stored_replies.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/client/call_state.h"
#include "rpc/client/connection.h"
#include "rpc/client/gateway_feeds.h"
#include "rpc/common/async_questions.h"
#include "rpc/common/client_thread.h"
#include "rpc/wire/names.h"
#include "rpc/wire/reply_cursor.h"
#include "rpc/wire/status.h"
#include "waybill/wire_id.h"

namespace waybill {
namespace internal {
namespace {

using gateway_api::StoredReplies;

absl::Status TakesNoRequests() {
  return absl::FailedPreconditionError("a server-streaming call takes one request");
}

// What a reader shares with the callbacks of its questions. It asks for the next page only when the reader
// comes back for more, since asking lets the broker erase what came before.
struct ReplyFeed : std::enable_shared_from_this<ReplyFeed> {
  // All of these are called under `mutex`.
  void Follow(const absl::StatusOr<MessageId>& call);
  void AskOn();
  void OnAnswer(absl::StatusOr<wire::Answer> answer);
  std::optional<std::string> Take();
  void End(absl::Status status);
  void GiveUp();
  void Notify();
  bool is_done() const { return end && items.empty(); }

  std::weak_ptr<Connection> connection;
  std::shared_ptr<AsyncQuestions> questions;
  std::mutex mutex;
  std::condition_variable changed;
  std::function<void()> on_change;
  MessageId id;
  uint64_t position = 0;
  bool peeks = false;
  Clock::time_point deadline;
  // Set once the call is accepted.
  std::optional<wire::ReplyCursor> cursor;
  std::deque<std::string> items;
  bool page_is_taken = false;
  StoredReplies::Source source;
  std::optional<absl::Status> end;
  // The end is the call's own error, which the broker lists as unseen until its result is fetched.
  bool must_fetch_result = false;
  std::shared_ptr<CallState> fetch;
};

void ReplyFeed::Follow(const absl::StatusOr<MessageId>& call) {
  if (end) return;
  if (!call.ok()) return End(call.status());
  id = *call;
  if (id.empty()) return End(absl::InvalidArgumentError("the message id is empty"));
  if (absl::Status valid = wire::CheckName("node", id.node()); !valid.ok()) return End(std::move(valid));
  cursor.emplace(ToWire(id), position, peeks);
  AskOn();
  Notify();
}

void ReplyFeed::AskOn() {
  if (end) return;
  const int64_t left_ms = CeilMillis(TimeUntil(deadline));
  if (left_ms <= 0) return GiveUp();
  wire::Question question = cursor->NextQuestion();
  wire::ReplyRead& read = *question.mutable_reply_read();
  read.set_wait_ms(static_cast<uint32_t>(std::min<int64_t>(read.wait_ms(), left_ms)));
  const auto then = [weak = weak_from_this()](absl::StatusOr<wire::Answer> answer) {
    const std::shared_ptr<ReplyFeed> feed = weak.lock();
    if (!feed) return;
    const std::scoped_lock lock(feed->mutex);
    feed->OnAnswer(std::move(answer));
  };
  const absl::Status asked =
      questions->Ask(std::move(question), weak_from_this(), then, absl::Milliseconds(cursor->pause_ms()));
  if (!asked.ok()) End(wire::With(asked, wire::MAY_HAVE_RUN));
}

void ReplyFeed::OnAnswer(absl::StatusOr<wire::Answer> answer) {
  if (end) return;
  if (!answer.ok()) return AskOn();
  const bool is_from_call = !answer->has_error();
  wire::ReplyPage page = cursor->OnAnswer(*std::move(answer));
  if (page.ended()) {
    must_fetch_result = is_from_call && !peeks && page.has_error();
    return End(page.has_error() ? wire::Decode(page.error()) : absl::OkStatus());
  }
  if (page.items().empty()) return AskOn();
  for (std::string& item : *page.mutable_items()) items.push_back(std::move(item));
  source = {.caller = page.caller(), .handler = page.handler(), .method = page.method()};
  Notify();
}

std::optional<std::string> ReplyFeed::Take() {
  if (items.empty()) {
    if (std::exchange(page_is_taken, false)) AskOn();
    return std::nullopt;
  }
  std::string item = std::move(items.front());
  items.pop_front();
  ++position;
  page_is_taken = items.empty();
  return item;
}

void ReplyFeed::End(absl::Status status) {
  end = status.ok() || id.empty() ? std::move(status) : wire::With(std::move(status), id);
  Notify();
}

void ReplyFeed::GiveUp() {
  End(absl::DeadlineExceededError(
      absl::StrCat("stopped waiting after reply ", position, "; the call goes on")));
}

void ReplyFeed::Notify() {
  changed.notify_all();
  if (on_change) on_change();
}

class ReplyReader final : public StoredReplies {
 public:
  ReplyReader(const Client& client, const Reading& reading, std::function<void()> on_change) {
    Connection& connection = Connection::Of(client);
    feed_->connection = connection.weak_from_this();
    feed_->questions = connection.control().async();
    feed_->position = reading.after;
    feed_->peeks = reading.peeks;
    feed_->deadline = DeadlineIn(reading.timeout);
    feed_->on_change = std::move(on_change);
  }

  ~ReplyReader() override {
    std::function<void()> on_change;
    const std::scoped_lock lock(feed_->mutex);
    on_change.swap(feed_->on_change);
    feed_->end = absl::CancelledError();
  }

  void Follow(const absl::StatusOr<MessageId>& call) {
    const std::scoped_lock lock(feed_->mutex);
    feed_->Follow(call);
  }

  void FollowOnceAccepted(const std::shared_ptr<CallState>& call) {
    feed_->id = call->id();
    call->OnDone([feed = feed_, &state = *call](const RawResult& accepted) {
      const absl::StatusOr<MessageId> id =
          accepted.ok() ? absl::StatusOr<MessageId>(state.id()) : accepted.status();
      const std::scoped_lock lock(feed->mutex);
      feed->Follow(id);
    });
  }

  MessageId id() const override { return Get(&ReplyFeed::id); }
  uint64_t position() const override { return Get(&ReplyFeed::position); }
  Source source() const override { return Get(&ReplyFeed::source); }
  bool done() const override { return Get(&ReplyFeed::is_done); }
  bool accepted() const override {
    return Get([](const ReplyFeed& feed) { return feed.cursor.has_value(); });
  }

  bool writable() const override { return false; }
  absl::Status Write(std::string /*request*/) override { return TakesNoRequests(); }
  void CloseWrites() override {}
  ReplyMetadata headers() const override { return nullptr; }
  ReplyMetadata metadata() const override { return nullptr; }

  std::optional<std::string> TryRead() override {
    const std::scoped_lock lock(feed_->mutex);
    return feed_->Take();
  }

  std::optional<std::string> Read() override {
    std::unique_lock lock(feed_->mutex);
    while (true) {
      if (std::optional<std::string> item = feed_->Take(); item || feed_->end) return item;
      if (on_io_thread) {
        feed_->End(WaitOnIoThreadError());
      } else if (feed_->changed.wait_until(lock, feed_->deadline) == std::cv_status::timeout && !feed_->end &&
                 feed_->items.empty()) {
        feed_->GiveUp();
      }
    }
  }

  RawResult result() const override {
    std::unique_lock lock(feed_->mutex);
    const absl::Status end = feed_->end.value_or(absl::DeadlineExceededError("the call has not ended"));
    const bool fetches = std::exchange(feed_->must_fetch_result, false);
    lock.unlock();
    if (const std::shared_ptr<Connection> connection = fetches ? feed_->connection.lock() : nullptr) {
      std::shared_ptr<CallState> fetch = connection->Attach(id());
      const std::scoped_lock again(feed_->mutex);
      feed_->fetch = std::move(fetch);
    }
    return end.ok() ? RawResult(std::string()) : RawResult(end);
  }

  absl::Status Finish() override {
    constexpr absl::Duration kFetchTimeout = absl::Seconds(2);
    absl::Status status = result().status();
    if (const std::shared_ptr<CallState> fetch = Get(&ReplyFeed::fetch))
      fetch->AwaitResult(kFetchTimeout).IgnoreError();
    return status;
  }

  void Cancel(const absl::Status& why) override {
    const std::scoped_lock lock(feed_->mutex);
    if (!feed_->is_done()) FailLocked(why);
  }

  // The same, also if it has ended well.
  void Fail(const absl::Status& why) {
    const std::scoped_lock lock(feed_->mutex);
    if (!feed_->end || feed_->end->ok()) FailLocked(why);
  }

 private:
  template <typename Member>
  std::remove_cvref_t<std::invoke_result_t<Member, ReplyFeed&>> Get(Member member) const {
    const std::scoped_lock lock(feed_->mutex);
    return std::invoke(member, *feed_);
  }

  void FailLocked(const absl::Status& why) {
    feed_->items.clear();
    feed_->End(why);
  }

  const std::shared_ptr<ReplyFeed> feed_ = std::make_shared<ReplyFeed>();
};

class BlockingReplyReader final : public CallerStream {
 public:
  BlockingReplyReader(Client client, const absl::StatusOr<MessageId>& call, uint64_t after,
                      absl::Duration timeout)
      : client_(std::move(client)), reader_(client_, {.after = after, .timeout = timeout}, nullptr) {
    reader_.Follow(call);
  }

  std::optional<std::string> Read() override { return reader_.Read(); }
  absl::Status Write(std::string /*item*/) override { return TakesNoRequests(); }
  void Fail(const absl::Status& why) override { reader_.Fail(why); }
  MessageId id() const override { return reader_.id(); }
  uint64_t position() const override { return reader_.position(); }
  void CloseWrites() override {}
  void Cancel() override { reader_.Cancel(absl::CancelledError("the reader has stopped; the call goes on")); }
  RawResult Result() override {
    const absl::Status status = reader_.Finish();
    return status.ok() ? RawResult(std::string()) : RawResult(status);
  }
  Headers AwaitHeaders() override { return {}; }
  Headers trailers() const override { return {}; }

 private:
  const Client client_;
  ReplyReader reader_;
};

}  // namespace

absl::StatusOr<MessageId> PostForStoredReplies(const Client& client, const Address& to, RawCall call,
                                               const CallOptions& options) {
  Connection& connection = Connection::Of(client);
  const std::shared_ptr<CallState> state =
      connection.Start(to, gateway_api::WithStoredReplies(std::move(call)), options, /*await=*/false);
  if (const RawResult accepted = connection.Finish(state); !accepted.ok()) return accepted.status();
  return state->id();
}

std::shared_ptr<CallerStream> ReadStoredReplies(const Client& client, const absl::StatusOr<MessageId>& call,
                                                uint64_t after, absl::Duration timeout) {
  return std::make_shared<BlockingReplyReader>(client, call, after, timeout);
}

}  // namespace internal

std::shared_ptr<internal::CallerStream> Client::AttachUntypedStream(const MessageId& id, uint64_t after,
                                                                    absl::Duration timeout) const {
  return internal::ReadStoredReplies(*this, id, after, timeout);
}

namespace gateway_api {

RawCall WithStoredReplies(RawCall call) {
  call.wants_result = true;
  call.delivery = Delivery::kPersistent;
  call.stores_replies = true;
  return call;
}

std::unique_ptr<StoredReplies> StoredReplies::Start(const Client& client, const Address& to, RawCall call,
                                                    const CallOptions& options, const Reading& reading,
                                                    std::function<void()> on_change) {
  auto reader = std::make_unique<internal::ReplyReader>(client, reading, std::move(on_change));
  reader->FollowOnceAccepted(internal::Connection::Of(client).Start(to, WithStoredReplies(std::move(call)),
                                                                    options, /*await=*/false));
  return reader;
}

std::unique_ptr<StoredReplies> StoredReplies::Attach(const Client& client, const MessageId& id,
                                                     const Reading& reading,
                                                     std::function<void()> on_change) {
  auto reader = std::make_unique<internal::ReplyReader>(client, reading, std::move(on_change));
  reader->Follow(id);
  return reader;
}

}  // namespace gateway_api
}  // namespace waybill
