#include "broker/core/protocol/client_protocol.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/authorizer.h"
#include "broker/core/common/caller_filter.h"
#include "rpc/wire/features.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

// Enough to keep one sender busy through an fsync, and little enough that many fit in memory.
constexpr uint32_t kLaneMessages = 8192;
constexpr uint64_t kLaneBytes = 8 * kMiB;
constexpr size_t kMaxDescriptionBytes = 200;
// For one client: a stream for each lane, and as many again for its handlers' sends.
constexpr size_t kMaxStreams = 2 * wire::kMaxLanes;

bool HasUndo(const wire::Frame& frame) {
  return std::ranges::any_of(frame.outcomes(), [](const wire::Outcome& outcome) {
    return std::ranges::any_of(outcome.sends(), &wire::Message::has_undo);
  });
}

}  // namespace

absl::Status ClientProtocol::OnFrame(ConnectionId connection, wire::Frame& frame) {
  if (frame.has_hello()) return OnHello(connection, frame.hello());
  const auto found = clients_.find(connection);
  if (found == clients_.end()) return absl::InvalidArgumentError("the first frame must be a Hello");
  Client& client = found->second;
  client.said_goodbye |= frame.has_goodbye();

  const std::set<uint64_t> streams = NewStreams(*client.session, frame);
  if (client.session->streams.size() + streams.size() > kMaxStreams)
    return absl::InvalidArgumentError("the client uses too many streams of ids");
  const bool needs_reads = !streams.empty() || HasUndo(frame);
  if (!needs_reads && client.waiting.empty()) return Handle(client, frame);
  deps_.effects.pending_bytes += frame.ByteSizeLong();
  if (needs_reads) {
    client.waiting.AddAndRead(
        std::move(frame), deps_.effects,
        [&](wire::Frame& added, const std::weak_ptr<void>& owner) {
          StartReads(client.session, streams, added, owner);
        },
        [this, connection] { HandleReady(connection); });
  } else {
    client.waiting.Add(std::move(frame));
  }
  return absl::OkStatus();
}

std::set<uint64_t> ClientProtocol::NewStreams(const Session& session, const wire::Frame& frame) const {
  std::set<uint64_t> streams;
  if (!deps_.stream_owners.is_enabled()) return streams;
  const auto add = [&](uint64_t stream) {
    if (!session.streams.contains(stream)) streams.insert(stream);
  };
  for (const wire::Batch& batch : frame.batches()) add(batch.lane());
  for (const wire::Outcome& outcome : frame.outcomes()) {
    // The broker gives a turn's sends their ids.
    if (outcome.has_turn()) continue;
    for (const wire::Message& send : outcome.sends()) add(send.id().stream());
  }
  return streams;
}

void ClientProtocol::StartReads(const std::shared_ptr<Session>& session, const std::set<uint64_t>& streams,
                                wire::Frame& frame, const std::weak_ptr<void>& owner) const {
  for (const uint64_t stream : streams)
    deps_.stream_owners.LookUp(owner, session->record.application(), stream, session->streams);
  for (wire::Outcome& outcome : *frame.mutable_outcomes()) {
    for (wire::Message& send : *outcome.mutable_sends()) {
      send.clear_routed_to();
      if (!send.has_undo()) continue;
      send.set_source(session->record.application());
      // The saga of a partitioned application may have sent the request from another node.
      Application* application = deps_.applications.Find(send.source());
      if (application == nullptr || application->queue().gate() == nullptr ||
          !wire::CheckName("node", send.undo().request().node()).ok())
        send.mutable_undo()->mutable_request()->set_node(deps_.settings.node);
      deps_.undo_records.LookUpRoute(owner, send);
    }
  }
}

void ClientProtocol::HandleReady(ConnectionId connection) {
  Client& client = clients_.at(connection);
  while (std::optional<wire::Frame> frame = client.waiting.TakeReady()) {
    const absl::Status handled = Handle(client, *frame);
    if (handled.ok()) continue;
    deps_.effects.Disconnect(connection, handled);
    return OnLost(connection, handled);
  }
}

void ClientProtocol::OnOutcome(Client& client, wire::Outcome& outcome) const {
  const Session& session = *client.session;
  session.authorizer.Restrict(outcome);
  for (wire::Message& send : *outcome.mutable_sends()) {
    send.mutable_id()->set_stream(session.StreamFor(send.id().stream()));
    if (!send.has_undo()) send.clear_routed_to();
  }
  client.application->OnOutcome(session.connection, outcome,
                                outcome.cancels().empty() ? CallerFilter() : session.authorizer.callers());
}

absl::Status ClientProtocol::Handle(Client& client, wire::Frame& frame) {
  const ConnectionId connection = client.session->connection;
  if (frame.has_credit()) {
    client.credit = frame.credit();
    if (client.application != nullptr) client.application->OnCredit(connection, client.credit);
  }
  if (absl::Status sent = OnSends(client, frame); !sent.ok()) return sent;
  for (wire::StreamPart& part : *frame.mutable_request_parts())
    deps_.calls.OnRequestPart(connection, std::move(part));
  if (client.application != nullptr) {
    for (wire::StreamPart& part : *frame.mutable_reply_parts())
      client.application->OnReplyPart(connection, std::move(part));
    for (wire::Outcome& outcome : *frame.mutable_outcomes()) OnOutcome(client, outcome);
    client.application->OnAcknowledgements(connection, frame.acknowledgements());
  }
  for (const wire::Id& id : frame.awaits()) deps_.forwarder.Await(connection, id);
  for (const wire::Id& id : frame.abandons()) {
    deps_.calls.Abandon({connection, id.stream(), id.number()});
    deps_.waiters.Abandon(connection, id);
  }
  for (wire::Question& question : *frame.mutable_questions()) OnQuestion(client, question);
  if (frame.has_goodbye()) OnGoodbye(connection);
  return absl::OkStatus();
}

absl::Status ClientProtocol::OnHello(ConnectionId connection, const wire::Hello& hello) {
  if (clients_.contains(connection)) return absl::InvalidArgumentError("a second Hello on one connection");
  if (hello.protocol() == 0) return absl::InvalidArgumentError("the Hello names no protocol version");
  if (absl::Status valid = wire::CheckName("application", hello.application()); !valid.ok()) return valid;
  absl::StatusOr<Account> account = AccountOf(hello);
  if (!account.ok()) return account.status();

  // The old connection may be half open, with only the client knowing that it is gone.
  if (const std::shared_ptr<Session> known = deps_.sessions.Find(hello.incarnation());
      known && known->connection != 0) {
    deps_.effects.Disconnect(known->connection,
                             absl::AbortedError("a newer connection has replaced this one"));
    OnClosed(known->connection, CloseKind::kOrderly);
  }
  // An admin may connect past the limit, to find out why it was reached.
  const bool is_operator = !deps_.settings.accounts.empty() && account->role == Account::Role::kAdmin;
  if (clients_.size() >= deps_.settings.max_connections && !is_operator) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the broker is at its limit of ", deps_.settings.max_connections, " connections"));
  }
  Client& client = clients_[connection] = {
      .session = deps_.sessions.Attach(hello, Authorizer(*std::move(account)), connection),
      .since = deps_.now.wall};
  client.hello.set_application(hello.application());
  client.hello.set_description(hello.description().substr(0, kMaxDescriptionBytes));
  client.hello.set_account(hello.account());
  const Session& session = *client.session;
  if (!deps_.settings.accounts.empty()) client.hello.set_token(hello.token());
  deps_.waiters.Restrict(connection, session.authorizer.callers());

  wire::Welcome& welcome = *deps_.effects.after_commit.To(connection).mutable_welcome();
  welcome.set_protocol(std::min(hello.protocol(), wire::kProtocolVersion));
  welcome.set_node(deps_.settings.node);
  welcome.set_session(session.record.token());
  wire::ListFeatures(welcome);
  welcome.set_boot(deps_.boot);
  welcome.set_max_message_bytes(deps_.settings.max_message_bytes);
  welcome.set_lane_messages(kLaneMessages);
  welcome.set_lane_bytes(kLaneBytes);
  return absl::OkStatus();
}

absl::StatusOr<Account> ClientProtocol::AccountOf(const wire::Hello& hello) const {
  return Authenticate(deps_.settings.accounts, hello.token(), hello.account());
}

void ClientProtocol::OnSettingsChanged() {
  std::vector<ConnectionId> changed;
  for (const auto& [connection, client] : clients_) {
    const absl::StatusOr<Account> account = AccountOf(client.hello);
    if (!account.ok() || *account != client.session->authorizer.account()) changed.push_back(connection);
  }
  for (const ConnectionId connection : changed) {
    deps_.effects.Disconnect(connection, absl::AbortedError("the client's account has changed"));
    OnClosed(connection, CloseKind::kOrderly);
  }
}

absl::Status ClientProtocol::OnSends(Client& client, wire::Frame& frame) const {
  for (wire::Batch& batch : *frame.mutable_batches()) {
    if (absl::Status taken = deps_.intake.OnBatch(client.session, batch); !taken.ok()) return taken;
  }
  for (wire::Message& call : *frame.mutable_calls()) {
    if (absl::Status taken = deps_.intake.OnCall(*client.session, call); !taken.ok()) return taken;
  }
  return absl::OkStatus();
}

void ClientProtocol::OnQuestion(Client& client, wire::Question& question) {
  const AdminResponder responder(deps_.effects, client.session->connection, question.number());
  if (question.has_offer()) {
    if (const absl::Status begun = OnOffer(client, question.offer(), responder); !begun.ok())
      responder.Fail(begun);
    return;
  }
  if (FeedQuestions::Takes(question)) return deps_.feeds.FromClient(*client.session, question, responder);
  if (question.has_endpoint_report() && client.hello.account() == kOwnAccount) {
    deps_.admin.endpoint_problems().OnReport(client.session->connection, question.endpoint_report());
    return responder.Answer({});
  }
  const Authorizer& authorizer = client.session->authorizer;
  if (const absl::Status allowed = authorizer.CheckRequest(question.request()); !allowed.ok())
    return responder.Fail(allowed);
  const CallerFilter callers =
      authorizer.account().role == Account::Role::kApplication ? authorizer.callers() : CallerFilter();
  question.mutable_callers()->Assign(callers.patterns.begin(), callers.patterns.end());
  wire::Requester& requester = *question.mutable_requester();
  requester.set_account(deps_.settings.accounts.empty() ? "" : authorizer.account().name);
  requester.set_application(client.session->record.application());
  requester.set_node(deps_.settings.node);
  deps_.admin.Ask(question, authorizer.restricted_name(), responder);
}

absl::Status ClientProtocol::OnOffer(Client& client, const wire::Offer& offer,
                                     const AdminResponder& responder) const {
  Application* application = client.application;
  if (application == nullptr && offer.withdrawn()) {
    responder.Answer({});
    return absl::OkStatus();
  }
  if (absl::Status allowed = client.session->authorizer.CheckOffer(client.hello.application(), offer);
      !allowed.ok())
    return allowed;
  if (application == nullptr) {
    const absl::StatusOr<Application*> opened =
        deps_.applications.OpenForInstance(client.session->record.application());
    if (!opened.ok()) return opened.status();
    application = *opened;
  }
  absl::Status status = application->OnOffer(client.session->connection, offer, client.credit,
                                             client.session->authorizer.restricted_name(), responder);
  if (!status.ok()) return status;
  client.application = application;
  application->SetDescription(client.session->connection, client.hello.description(), client.since);
  return absl::OkStatus();
}

// The session ends after the pending reads, since the client's earlier sends and outcomes may wait for them.
void ClientProtocol::OnGoodbye(ConnectionId connection) {
  deps_.effects.AfterReads(deps_.sessions.lifetime(), [this, connection] {
    const auto client = clients_.find(connection);
    if (client == clients_.end()) return;
    const std::shared_ptr<Session> session = client->second.session;
    OnClosed(connection, CloseKind::kOrderly);
    deps_.sessions.End(*session);
    deps_.effects.after_commit.To(connection).mutable_goodbye();
  });
}

void ClientProtocol::OnLost(ConnectionId connection, const absl::Status& why) {
  const auto found = clients_.find(connection);
  if (found != clients_.end() && found->second.application != nullptr && !found->second.said_goodbye)
    found->second.application->ReportLost(connection, why);
  OnClosed(connection, CloseKind::kAbrupt);
}

void ClientProtocol::OnClosed(ConnectionId connection, CloseKind kind) {
  const auto gone = clients_.extract(connection);
  if (!gone) return;
  const Client& client = gone.mapped();
  deps_.calls.OnClosed(connection);
  deps_.waiters.OnClosed(connection);
  if (client.application != nullptr) client.application->OnClosed(connection, kind);
  deps_.sessions.Detach(*client.session);
}

}  // namespace waybill::core
