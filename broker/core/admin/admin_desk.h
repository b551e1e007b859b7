#pragma once

#include <functional>
#include <utility>

#include "broker/core/admin/asker.h"
#include "broker/core/admin/backup_desk.h"
#include "broker/core/admin/browser.h"
#include "broker/core/admin/canceller.h"
#include "broker/core/admin/network_desk.h"
#include "broker/core/admin/queues.h"
#include "broker/core/admin/state_desk.h"
#include "broker/core/admin/tracer.h"

namespace waybill::core {

// The admin API, one for every way in.
class AdminDesk {
 public:
  struct Parts {
    Directory& directory;
    Network& network;
    Transits& transits;
    Relay& relay;
    PostOffice& post;
    // Counts the clients' connections.
    std::function<size_t()> connections;
  };

  AdminDesk(Commons& commons, Parts parts) : commons_(commons), parts_(std::move(parts)) {}

  // Passes the question on if it is for another node.
  void Ask(const wire::Question& question, const Asker& asker);
  Canceller& canceller() { return canceller_; }

 private:
  absl::Status Begin(const admin::Request& request, const Callers& callers, const Asker& asker);
  absl::Status OnDeadLetters(const admin::Selection& selection, Tracer::DeadAction action,
                             const Asker& asker);
  absl::Status Subscribe(const admin::SubscriptionChange& change);
  absl::Status Pause(const admin::Pause& pause);
  void Cancel(const wire::Id& id, const Callers& callers, const Asker& asker);
  admin::Response Status();

  Commons& commons_;
  const Parts parts_;
  Directory& directory_ = parts_.directory;
  const Millis started_ = commons_.now.steady;
  Queues queues_{commons_, directory_, parts_.transits, parts_.network};
  Tracer tracer_{commons_, queues_};
  Canceller canceller_{commons_, queues_};
  Browser browser_{commons_, queues_};
  BackupDesk backups_{commons_};
  StateDesk states_{commons_, directory_};
  NetworkDesk network_{commons_, directory_, parts_.network, parts_.transits, parts_.post};
};

}  // namespace waybill::core
