#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>

#include "absl/status/statusor.h"
#include "broker/core/account.h"
#include "broker/core/admin/admin_service.h"
#include "broker/core/application/application.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/calls/direct_calls.h"
#include "broker/core/calls/result_waiters.h"
#include "broker/core/calls/undo_records.h"
#include "broker/core/clients/id_stream_owners.h"
#include "broker/core/clients/intake.h"
#include "broker/core/clients/sessions.h"
#include "broker/core/effects.h"
#include "broker/core/forwarding/request_forwarder.h"
#include "broker/core/now.h"
#include "broker/core/protocol/feed_questions.h"
#include "broker/core/protocol/input_buffer.h"
#include "broker/core/settings.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The broker's end of the client protocol: the handshake, and where each part of a frame goes.
class ClientProtocol {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    // New whenever the node's memory is.
    uint64_t boot;
    Sessions& sessions;
    IdStreamOwners& stream_owners;
    ApplicationRegistry& applications;
    Intake& intake;
    ResultWaiters& waiters;
    UndoRecords& undo_records;
    RequestForwarder& forwarder;
    DirectCalls& calls;
    AdminService& admin;
    const FeedQuestions& feeds;
  };

  explicit ClientProtocol(const Deps& deps) : deps_(deps) {}

  bool Has(ConnectionId connection) const { return clients_.contains(connection); }

  // An error means that the connection is to be ended.
  absl::Status OnFrame(ConnectionId connection, wire::Frame& frame);
  // For a connection that has failed or broken the protocol.
  void OnLost(ConnectionId connection, const absl::Status& why);
  void OnClosed(ConnectionId connection, CloseKind kind);
  // Disconnects each client whose account is no longer what it was.
  void OnSettingsChanged();

 private:
  struct Client {
    std::shared_ptr<Session> session;
    wire::Hello hello{};
    Millis since = 0;
    // Set once it has made an offer.
    Application* application = nullptr;
    wire::Credit credit{};
    InputBuffer<wire::Frame> waiting{};
    bool said_goodbye = false;
  };

  absl::Status OnHello(ConnectionId connection, const wire::Hello& hello);
  absl::StatusOr<Account> AccountOf(const wire::Hello& hello) const;
  // The streams in the frame whose owners have yet to be looked up.
  std::set<uint64_t> NewStreams(const Session& session, const wire::Frame& frame) const;
  void StartReads(const std::shared_ptr<Session>& session, const std::set<uint64_t>& streams,
                  wire::Frame& frame, const std::weak_ptr<void>& owner) const;
  void HandleReady(ConnectionId connection);
  absl::Status Handle(Client& client, wire::Frame& frame);
  void OnOutcome(Client& client, wire::Outcome& outcome) const;
  absl::Status OnSends(Client& client, wire::Frame& frame) const;
  void OnQuestion(Client& client, wire::Question& question);
  // Unless it fails, it answers now or later.
  absl::Status OnOffer(Client& client, const wire::Offer& offer, const AdminResponder& responder) const;
  void OnGoodbye(ConnectionId connection);

  const Deps deps_;
  std::map<ConnectionId, Client> clients_;
};

}  // namespace waybill::core
