#pragma once

#include <map>
#include <memory>

#include "broker/core/admin/admin_desk.h"
#include "broker/core/application/directory.h"
#include "broker/core/clients/intake.h"
#include "broker/core/clients/sessions.h"

namespace waybill::core {

// The broker's end of the client protocol: the handshake, and where each part of a frame goes.
class Clients {
 public:
  struct Parts {
    Directory& directory;
    Intake& intake;
    Results& results;
    Relay& relay;
    DirectCalls& calls;
    AdminDesk& admin;
  };

  Clients(Commons& commons, const Parts& parts, const records::Snapshot& snapshot)
      : commons_(commons), parts_(parts), sessions_(commons, snapshot) {}

  size_t size() const { return clients_.size(); }
  bool Has(ConnectionId connection) const { return clients_.contains(connection); }

  // An error means that the connection is to be dismissed.
  absl::Status OnFrame(ConnectionId connection, wire::Frame& frame);
  void OnClosed(ConnectionId connection, Parting parting);
  // Dismisses each client whose account is no longer what it was.
  void OnSettingsChanged();

 private:
  struct Client {
    std::shared_ptr<Session> session;
    wire::Hello hello{};
    Millis since = 0;
    // Set once it has made an offer.
    Application* application = nullptr;
    wire::Credit credit{};
  };

  absl::Status OnHello(ConnectionId connection, const wire::Hello& hello);
  absl::StatusOr<Account> AccountOf(const wire::Hello& hello) const;
  absl::Status OnSends(Client& client, wire::Frame& frame) const;
  void OnQuestion(Client& client, wire::Question& question);
  absl::Status OnOffer(Client& client, const wire::Offer& offer) const;
  void OnGoodbye(ConnectionId connection);

  Commons& commons_;
  const Parts parts_;
  Sessions sessions_;
  std::map<ConnectionId, Client> clients_;
};

}  // namespace waybill::core
