#include "broker/core/clients/clients.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

// Enough to keep one sender busy through an fsync, and little enough that many fit in memory.
constexpr uint32_t kLaneMessages = 8192;
constexpr uint64_t kLaneBytes = 8 * kMiB;
constexpr size_t kMaxDescriptionBytes = 200;

}  // namespace

absl::Status Clients::OnFrame(ConnectionId connection, wire::Frame& frame) {
  if (frame.has_hello()) return OnHello(connection, frame.hello());
  const auto found = clients_.find(connection);
  if (found == clients_.end()) return absl::InvalidArgumentError("the first frame must be a Hello");
  Client& client = found->second;

  if (frame.has_credit()) {
    client.credit = frame.credit();
    if (client.application != nullptr) client.application->OnCredit(connection, client.credit);
  }
  if (absl::Status sent = OnSends(client, frame); !sent.ok()) return sent;
  if (client.application != nullptr) {
    const Permit& permit = client.session->permit;
    for (wire::Outcome& outcome : *frame.mutable_outcomes()) {
      permit.Confine(outcome);
      client.application->OnOutcome(connection, outcome,
                                    outcome.cancels().empty() ? Callers() : permit.callers());
    }
  }
  for (const wire::Id& id : frame.awaits()) parts_.relay.Await(connection, id);
  for (const wire::Id& id : frame.abandons()) {
    parts_.calls.Abandon({connection, id.stream(), id.number()});
    parts_.results.Abandon(connection, id);
  }
  for (wire::Question& question : *frame.mutable_questions()) OnQuestion(client, question);
  if (frame.has_goodbye()) OnGoodbye(connection);
  return absl::OkStatus();
}

absl::Status Clients::OnHello(ConnectionId connection, const wire::Hello& hello) {
  if (clients_.contains(connection)) return absl::InvalidArgumentError("a second Hello on one connection");
  if (hello.protocol() == 0) return absl::InvalidArgumentError("the Hello names no protocol version");
  if (absl::Status valid = wire::CheckName("application", hello.application()); !valid.ok()) return valid;
  absl::StatusOr<Account> account = AccountOf(hello);
  if (!account.ok()) return account.status();

  // The old connection may be half open, with only the client knowing that it is gone.
  if (const std::shared_ptr<Session> known = sessions_.Find(hello.incarnation());
      known && known->connection != 0) {
    commons_.effects.Dismiss(known->connection,
                             absl::AbortedError("a newer connection has replaced this one"));
    OnClosed(known->connection, Parting::kOrderly);
  }
  // An operator must still get in, to see why.
  const bool is_operator = !commons_.settings.accounts.empty() && account->role == Account::Role::kAdmin;
  if (clients_.size() >= commons_.settings.max_connections && !is_operator) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the broker is at its limit of ", commons_.settings.max_connections, " connections"));
  }
  Client& client =
      clients_[connection] = {.session = sessions_.Attach(hello, Permit(*std::move(account)), connection),
                              .since = commons_.now.wall};
  client.hello.set_application(hello.application());
  client.hello.set_description(hello.description().substr(0, kMaxDescriptionBytes));
  client.hello.set_account(hello.account());
  const Session& session = *client.session;
  if (!commons_.settings.accounts.empty()) client.hello.set_token(hello.token());
  parts_.results.Restrict(connection, session.permit.callers());

  wire::Welcome& welcome = *commons_.effects.held.To(connection).mutable_welcome();
  welcome.set_protocol(std::min(hello.protocol(), wire::kProtocolVersion));
  welcome.set_node(commons_.settings.node);
  welcome.set_session(session.record.token());
  welcome.set_boot(commons_.boot);
  welcome.set_max_message_bytes(commons_.settings.max_message_bytes);
  welcome.set_lane_messages(kLaneMessages);
  welcome.set_lane_bytes(kLaneBytes);
  return absl::OkStatus();
}

absl::StatusOr<Account> Clients::AccountOf(const wire::Hello& hello) const {
  return Authenticate(commons_.settings.accounts, hello.token(), hello.account());
}

void Clients::OnSettingsChanged() {
  sessions_.Stir();
  std::vector<ConnectionId> changed;
  for (const auto& [connection, client] : clients_) {
    const absl::StatusOr<Account> account = AccountOf(client.hello);
    if (!account.ok() || *account != client.session->permit.account()) changed.push_back(connection);
  }
  for (const ConnectionId connection : changed) {
    commons_.effects.Dismiss(connection, absl::AbortedError("the client's account has changed"));
    OnClosed(connection, Parting::kOrderly);
  }
}

absl::Status Clients::OnSends(Client& client, wire::Frame& frame) const {
  for (wire::Batch& batch : *frame.mutable_batches()) {
    if (absl::Status taken = parts_.intake.OnBatch(client.session, batch); !taken.ok()) return taken;
  }
  for (wire::Message& call : *frame.mutable_calls()) {
    if (absl::Status taken = parts_.intake.OnCall(*client.session, call); !taken.ok()) return taken;
  }
  return absl::OkStatus();
}

void Clients::OnQuestion(Client& client, wire::Question& question) {
  const Asker asker(commons_.effects, client.session->connection, question.number());
  if (question.has_offer()) return asker.Finish(OnOffer(client, question.offer()));
  const Permit& permit = client.session->permit;
  if (const absl::Status allowed = permit.CheckRequest(question.request()); !allowed.ok())
    return asker.Fail(allowed);
  const Callers callers = permit.account().role == Account::Role::kApplication ? permit.callers() : Callers();
  question.mutable_callers()->Assign(callers.patterns.begin(), callers.patterns.end());
  parts_.admin.Ask(question, asker);
}

absl::Status Clients::OnOffer(Client& client, const wire::Offer& offer) const {
  Application* application = client.application;
  if (application == nullptr && offer.withdrawn()) return absl::OkStatus();
  if (absl::Status allowed = client.session->permit.CheckOffer(client.hello.application(), offer);
      !allowed.ok())
    return allowed;
  if (application == nullptr) {
    const absl::StatusOr<Application*> opened =
        parts_.directory.OpenForInstance(client.session->record.application());
    if (!opened.ok()) return opened.status();
    application = *opened;
  }
  absl::Status status = application->OnOffer(client.session->connection, offer, client.credit);
  if (!status.ok()) return status;
  client.application = application;
  application->Introduce(client.session->connection, client.hello.description(), client.since);
  return absl::OkStatus();
}

// It waits in line behind the reads that earlier sends and outcomes may be waiting for.
void Clients::OnGoodbye(ConnectionId connection) {
  commons_.effects.ReadThen(
      sessions_.lifetime(), [](const store::Reader& /*reader*/) -> absl::StatusOr<bool> { return true; },
      [this, connection](bool /*nothing*/) {
        const auto client = clients_.find(connection);
        if (client == clients_.end()) return;
        const std::shared_ptr<Session> session = client->second.session;
        OnClosed(connection, Parting::kOrderly);
        sessions_.End(*session);
        commons_.effects.held.To(connection).mutable_goodbye();
      });
}

void Clients::OnClosed(ConnectionId connection, Parting parting) {
  const auto gone = clients_.extract(connection);
  if (!gone) return;
  const Client& client = gone.mapped();
  parts_.calls.OnClosed(connection);
  parts_.results.OnClosed(connection);
  if (client.application != nullptr) client.application->OnClosed(connection, parting);
  sessions_.Detach(*client.session);
}

}  // namespace waybill::core
