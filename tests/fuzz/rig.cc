#include "tests/fuzz/rig.h"

#include <utility>

#include "broker/storage/store/borrowed_store.h"
#include "google/protobuf/text_format.h"
#include "tests/fuzz/target.h"

namespace waybill::fuzz {
namespace {

constexpr int kMostJobs = 50;
constexpr std::array<const char*, Rig::kPeers> kGreetings{
    "hello { protocol: 1 application: 'A' incarnation: 1 }",
    "hello { protocol: 1 application: 'B' incarnation: 2 }",
    "link_hello { protocol: 1 node: 'hub' to: 'local' max_message_bytes: 4000 }", ""};
constexpr const char* kOffer = "credit { window: 3 } questions { number: 1 offer { takes_anything: true } }";

template <typename Message>
Message FromText(const std::string& text) {
  Message message;
  Require(google::protobuf::TextFormat::ParseFromString(text, &message), text);
  return message;
}

}  // namespace

const core::Settings& Rig::SmallLimits() {
  static const core::Settings settings{
      .nodes = {FromText<admin::NodeSettings>("name: 'hub' links: ['local', 'far']"),
                FromText<admin::NodeSettings>("name: 'far'"), FromText<admin::NodeSettings>("name: 'local'")},
      .hop_limit = 3,
      .transit_bytes = 10'000,
      .max_message_bytes = 3000,
      .cache_bytes = 4000,
      .transient_bytes = 10'000,
      .history_bytes = 4000};
  return settings;
}

Rig::Rig(store::MemoryStore& store, core::Settings settings)
    : settings_(std::move(settings)),
      worker_(core::Settings(), [&store] { return std::make_unique<store::BorrowedStore>(store); }) {
  Restart();
}

void Rig::Restart() {
  lines_ = {};
  runtime_.emplace(settings_, ++restarts_, static_cast<Shell&>(*this));
  job_ = {.load = true};
  DoJob();
}

void Rig::Step(Dice& dice) {
  for (const core::ConnectionId connection : std::exchange(closed_, {}))
    runtime_->OnClosed(connection, absl::UnavailableError("closed"), now_);
  const auto peer = static_cast<Peer>(dice.Below(kPeers));
  switch (dice.Below(16)) {
    case 0:
      return Restart();
    case 1:
      return HangUp(peer);
    case 2:
      return Pass(core::Millis{1} << dice.Below(31));
    case 3:
      return DoJob();
    case 4:
    case 5:
      return Settle();
    default:
      Connect(peer);
      return Deliver(peer, Invent(peer, dice));
  }
}

// Most start from what the protocol expects next, since chance alone would rarely get that far.
wire::Frame Rig::Invent(Peer peer, Dice& dice) {
  wire::Frame frame;
  Line& line = lines_[peer];
  const auto address = [&](wire::Message& message) {
    message.mutable_id()->set_node(peer == kHub ? "hub" : "local");
    message.mutable_id()->set_stream(peer + 1);
    message.mutable_id()->set_number(++line.sent);
    message.set_source("A");
    message.set_destination(dice.Below(4) == 0 ? "B@far" : "A@local");
    return &message;
  };
  const size_t kind = dice.Below(8);
  if (kind < 3 && peer == kHub) {
    wire::Shipment& shipment = *frame.add_shipments();
    shipment.set_lane(last_connection_);
    shipment.set_sequence(line.sent + 1);
    dice.Fill(*address(*shipment.add_messages()));
  } else if (kind < 3) {
    wire::Batch& batch = *frame.add_batches();
    batch.set_destination(dice.Text());
    batch.set_rule(dice.Below(4) == 0 ? wire::TRANSIENT : wire::PERSISTENT);
    batch.set_lane(dice.Below(256));
    batch.set_first_sequence(1);
    for (size_t count = dice.Below(4) + 1; count > 0; --count) dice.Fill(*batch.add_messages());
  } else if (kind == 3) {
    wire::Outcome& outcome = *frame.add_outcomes();
    outcome.set_token(line.last_token - dice.Below(3));
    if (dice.Below(2) == 1) dice.Fill(*address(*outcome.add_sends()));
    dice.Fill(outcome);
  } else if (kind == 4) {
    wire::Message& call = *address(*frame.add_calls());
    call.set_rule(wire::DIRECT);
    call.set_ttl_ms(1000);
    dice.Fill(call);
  } else if (kind == 5) {
    dice.Fill(*frame.add_questions()->mutable_request());
  } else {
    dice.Fill(frame);
  }
  return frame;
}

void Rig::Say(Peer peer, const std::string& text) { Say(peer, FromText<wire::Frame>(text)); }

void Rig::Say(Peer peer, const wire::Frame& frame) {
  Connect(peer);
  Deliver(peer, frame);
  Settle();
}

void Rig::Ship(wire::Message message) {
  Connect(kHub);
  message.mutable_id()->set_node("hub");
  message.mutable_id()->set_stream(kHub + 1);
  message.mutable_id()->set_number(++lines_[kHub].sent);
  message.set_destination("A@local");
  message.set_routed(true);
  wire::Frame frame;
  wire::Shipment& shipment = *frame.add_shipments();
  shipment.set_lane(last_connection_);
  shipment.set_sequence(lines_[kHub].sent);
  *shipment.add_messages() = std::move(message);
  Say(kHub, frame);
}

void Rig::Connect(Peer peer) {
  if (lines_[peer].connection != 0) return;
  lines_[peer] = {.connection = ++last_connection_};
  if (peer == kStranger) return;
  Deliver(peer, FromText<wire::Frame>(kGreetings[peer]));
  Settle();
  if (peer != kHub) Deliver(peer, FromText<wire::Frame>(kOffer));
}

void Rig::Deliver(Peer peer, const wire::Frame& frame) {
  // As on a stream, where a string that is not UTF-8 gets no further.
  wire::Frame arrived;
  if (lines_[peer].connection == 0 || !arrived.ParseFromString(frame.SerializeAsString())) return;
  runtime_->OnFrame(lines_[peer].connection, arrived, now_);
  runtime_->Turn(now_);
}

void Rig::HangUp(Peer peer) {
  runtime_->OnClosed(std::exchange(lines_[peer].connection, 0), absl::UnavailableError("closed"), now_);
  runtime_->Turn(now_);
}

void Rig::Pass(core::Millis span) {
  now_ = {.wall = now_.wall + span, .steady = now_.steady + span};
  runtime_->Turn(now_);
}

void Rig::DoJob() {
  std::optional<runtime::StoreJob> job = std::exchange(job_, std::nullopt);
  if (!job) return;
  worker_.Do(*job);
  store_status_.Update(job->status);
  runtime_->OnJobDone(*std::move(job), now_);
  runtime_->Turn(now_);
}

void Rig::Settle() {
  for (int i = 0; i < kMostJobs && job_; ++i) DoJob();
}

void Rig::Send(core::ConnectionId connection, wire::OutgoingFrame&& outgoing) {
  const wire::Frame frame = std::move(outgoing).Decode();
  Require(wire::Frame().ParseFromString(frame.SerializeAsString()),
          "the node has sent a frame that does not parse");
  for (Line& line : lines_) {
    if (line.connection == connection && !frame.deliveries().empty())
      line.last_token = frame.deliveries().rbegin()->token();
  }
}

void Rig::Close(core::ConnectionId connection) {
  closed_.push_back(connection);
  for (Line& line : lines_) {
    if (line.connection == connection) line.connection = 0;
  }
}

}  // namespace waybill::fuzz
