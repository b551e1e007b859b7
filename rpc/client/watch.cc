#include "waybill/watch.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string_view>

#include "absl/random/random.h"
#include "absl/strings/str_cat.h"
#include "rpc/client/connection.h"
#include "rpc/client/gateway_feeds.h"
#include "rpc/common/async_questions.h"
#include "rpc/common/client_thread.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"
#include "waybill/wire_id.h"

namespace waybill {
namespace internal {
namespace {

// Past this, the nodes are not polled, and keep or drop the events themselves.
constexpr size_t kMaxUnreadWatchWeight = size_t{1} << 20;
// How long the start of a watch waits for other nodes.
constexpr absl::Duration kOtherNodesTimeout = absl::Seconds(2);

WatchedEvent WatchedEventOf(wire::WatchPage::Event& event) {
  wire::Message& message = *event.mutable_message();
  WatchedEvent watched{
      .id = FromWire(message.id()),
      .topic = message.topic(),
      .type = message.method().substr(std::min(message.method().size(), wire::kEventMethodPrefix.size())),
      .payload = std::move(*message.mutable_payload()),
      .omitted_bytes = event.omitted_bytes(),
      .publisher = absl::StrCat(message.source(), "@", message.id().node()),
      .key = message.key(),
      .correlation_id = message.correlation(),
      .accepted_at = absl::FromUnixMillis(message.accepted_at_ms())};
  for (const wire::Header& header : message.headers()) watched.headers.emplace(header.name(), header.value());
  return watched;
}

// Polls every node that can be reached. The client's own node says which those are.
class WatchFeed : public std::enable_shared_from_this<WatchFeed> {
 public:
  WatchFeed(Connection& connection, std::string_view pattern, std::function<void()> on_change)
      : questions_(connection.control().async()),
        pattern_(pattern),
        home_(connection.network().node()),
        on_change_(std::move(on_change)) {}

  absl::Status Start(absl::Duration timeout);
  absl::StatusOr<Watched> Next(absl::Duration timeout);
  void Stop();

 private:
  struct Node {
    // Zero until it has answered.
    uint64_t epoch = 0;
    uint64_t after = 0;
    bool is_polled = false;
    bool is_reachable = true;
    // A gap says that it does not answer.
    bool is_reported = false;
  };

  // The rest is called under `mutex_`.
  wire::Question QuestionFor(const std::string& name, const Node& node) const;
  void Poll(const std::string& name, Node& node, absl::Duration delay = absl::ZeroDuration());
  void PollIdleNodes();
  void OnAnswer(const std::string& name, absl::StatusOr<wire::Answer> answer);
  void OnRefused(const std::string& name, Node& node, const absl::Status& why);
  void OnPage(const std::string& name, Node& node, wire::WatchPage& page);
  void AddGap(const std::string& name, std::optional<uint64_t> missed, std::string why);

  const std::shared_ptr<AsyncQuestions> questions_;
  const std::string pattern_;
  const std::string home_;
  const uint64_t id_ = absl::Uniform<uint64_t>(absl::BitGen());

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> on_change_;
  // Null once it has stopped, so that no further poll is sent.
  std::shared_ptr<void> polling_ = std::make_shared<bool>();
  std::map<std::string, Node> nodes_;
  uint64_t nodes_digest_ = 0;
  bool has_started_ = false;
  // Each with its weight.
  std::deque<std::pair<Watched, size_t>> unread_;
  size_t unread_weight_ = 0;
  absl::Status end_;
};

absl::Status WatchFeed::Start(absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  Node& home = nodes_[home_];
  Poll(home_, home);
  if (!changed_.wait_until(lock, DeadlineIn(timeout), [&] { return home.epoch != 0 || !end_.ok(); }))
    return absl::DeadlineExceededError("no answer from the broker in " + absl::FormatDuration(timeout));
  const auto has_answered = [](const auto& entry) {
    return entry.second.epoch != 0 || entry.second.is_reported;
  };
  changed_.wait_until(lock, DeadlineIn(kOtherNodesTimeout),
                      [&] { return std::ranges::all_of(nodes_, has_answered) || !end_.ok(); });
  has_started_ = true;
  return end_;
}

absl::StatusOr<Watched> WatchFeed::Next(absl::Duration timeout) {
  if (on_io_thread && timeout > absl::ZeroDuration()) return WaitOnIoThreadError();
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, DeadlineIn(timeout), [&] { return !unread_.empty() || !end_.ok(); });
  if (unread_.empty()) return end_.ok() ? absl::DeadlineExceededError("no event came in time") : end_;
  auto [watched, weight] = std::move(unread_.front());
  unread_.pop_front();
  const bool was_full = unread_weight_ >= kMaxUnreadWatchWeight;
  unread_weight_ -= weight;
  if (was_full) PollIdleNodes();
  return std::move(watched);
}

void WatchFeed::Stop() {
  std::function<void()> on_change;
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(polling_, nullptr)) return;
  on_change.swap(on_change_);
  end_ = absl::CancelledError("the watch was stopped");
  unread_.clear();
  changed_.notify_all();
  for (const auto& [name, node] : nodes_) {
    wire::Question question = QuestionFor(name, node);
    question.mutable_watch_poll()->set_stop(true);
    questions_->Tell(std::move(question));
  }
}

wire::Question WatchFeed::QuestionFor(const std::string& name, const Node& node) const {
  wire::Question question;
  question.mutable_request()->set_node(name);
  wire::WatchPoll& poll = *question.mutable_watch_poll();
  poll.set_watch(id_);
  poll.set_pattern(pattern_);
  poll.set_epoch(node.epoch);
  poll.set_after(node.after);
  poll.set_wait_ms(wire::kMaxPollWaitMs);
  if (name == home_) poll.set_nodes_digest(nodes_digest_);
  return question;
}

void WatchFeed::Poll(const std::string& name, Node& node, absl::Duration delay) {
  if (node.is_polled || !node.is_reachable || unread_weight_ >= kMaxUnreadWatchWeight || !end_.ok()) return;
  node.is_polled = true;
  const auto then = [weak = weak_from_this(), name](absl::StatusOr<wire::Answer> answer) {
    const std::shared_ptr<WatchFeed> feed = weak.lock();
    if (!feed) return;
    const std::scoped_lock lock(feed->mutex_);
    if (!feed->end_.ok()) return;
    feed->OnAnswer(name, std::move(answer));
    feed->changed_.notify_all();
    if (feed->on_change_ && (!feed->unread_.empty() || !feed->end_.ok())) feed->on_change_();
  };
  end_ = questions_->Ask(QuestionFor(name, node), polling_, then, delay);
}

void WatchFeed::PollIdleNodes() {
  for (auto& [name, node] : nodes_) Poll(name, node);
}

void WatchFeed::OnAnswer(const std::string& name, absl::StatusOr<wire::Answer> answer) {
  Node& node = nodes_.at(name);
  node.is_polled = false;
  if (answer.ok() && answer->has_error()) return OnRefused(name, node, wire::Decode(answer->error()));
  if (answer.ok()) OnPage(name, node, *answer->mutable_watch_page());
  Poll(name, node);
}

void WatchFeed::OnRefused(const std::string& name, Node& node, const absl::Status& why) {
  if (absl::IsPermissionDenied(why) || (name == home_ && !absl::IsUnavailable(why))) {
    end_ = why;
    return;
  }
  if (!std::exchange(node.is_reported, true)) AddGap(name, std::nullopt, std::string(why.message()));
  Poll(name, node, absl::Seconds(absl::IsUnimplemented(why) ? 30 : 1));
}

void WatchFeed::OnPage(const std::string& name, Node& node, wire::WatchPage& page) {
  if (page.epoch() != node.epoch) {
    if ((has_started_ || node.epoch != 0) && !node.is_reported) {
      AddGap(name, std::nullopt,
             node.epoch == 0 ? "the watch has only now reached the node"
                             : "the node has restarted, or the watcher was away for too long");
    }
    node.epoch = page.epoch();
    node.after = 0;
  }
  node.is_reported = false;
  if (page.first() > node.after + 1) AddGap(name, page.first() - node.after - 1, "the watcher was too slow");
  node.after = page.first() - 1 + static_cast<uint64_t>(page.events_size());
  for (wire::WatchPage::Event& event : *page.mutable_events()) {
    const size_t weight = wire::Weight(event.message());
    unread_.emplace_back(WatchedEventOf(event), weight);
    unread_weight_ += weight;
  }
  if (page.nodes().empty()) return;
  nodes_digest_ = page.nodes_digest();
  for (auto& [other, state] : nodes_) state.is_reachable = false;
  for (const std::string& other : page.nodes()) nodes_[other].is_reachable = true;
  PollIdleNodes();
}

void WatchFeed::AddGap(const std::string& name, std::optional<uint64_t> missed, std::string why) {
  constexpr size_t kGapWeight = 256;
  unread_.emplace_back(WatchGap{.node = name, .missed = missed, .why = std::move(why)}, kGapWeight);
  unread_weight_ += kGapWeight;
}

class OwnedWatch final : public gateway_api::PendingWatch {
 public:
  explicit OwnedWatch(std::shared_ptr<WatchFeed> feed) : feed_(std::move(feed)) {}
  ~OwnedWatch() override { feed_->Stop(); }

  absl::StatusOr<Watched> Next(absl::Duration timeout) override { return feed_->Next(timeout); }
  void Stop() override { feed_->Stop(); }

 private:
  const std::shared_ptr<WatchFeed> feed_;
};

}  // namespace

class WatchHandle {
 public:
  WatchHandle(Client client, std::unique_ptr<gateway_api::PendingWatch> watch)
      : client_(std::move(client)), watch_(std::move(watch)) {}

  gateway_api::PendingWatch& watch() const { return *watch_; }

 private:
  const Client client_;
  const std::unique_ptr<gateway_api::PendingWatch> watch_;
};

}  // namespace internal

absl::StatusOr<std::unique_ptr<gateway_api::PendingWatch>> gateway_api::PendingWatch::Start(
    const Client& client, std::string_view pattern, std::function<void()> on_change) {
  if (absl::Status valid = wire::CheckTopicPattern(pattern); !valid.ok()) return valid;
  if (internal::on_io_thread) return internal::WaitOnIoThreadError();
  internal::Connection& connection = internal::Connection::Of(client);
  const auto feed = std::make_shared<internal::WatchFeed>(connection, pattern, std::move(on_change));
  std::unique_ptr<PendingWatch> watch = std::make_unique<internal::OwnedWatch>(feed);
  if (absl::Status started = feed->Start(connection.options().timeout); !started.ok()) return started;
  return watch;
}

absl::StatusOr<Watcher> Client::Watch(std::string_view pattern) const {
  auto watch = gateway_api::PendingWatch::Start(*this, pattern, nullptr);
  if (!watch.ok()) return watch.status();
  return Watcher(std::make_shared<internal::WatchHandle>(*this, *std::move(watch)));
}

absl::StatusOr<Watched> Watcher::Next(absl::Duration timeout) const { return handle_->watch().Next(timeout); }

void Watcher::Stop() const { handle_->watch().Stop(); }

}  // namespace waybill
