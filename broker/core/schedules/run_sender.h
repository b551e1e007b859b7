#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "broker/core/application/catalog_publisher.h"
#include "broker/core/now.h"
#include "broker/core/request_encoder.h"
#include "broker/core/routing/router.h"
#include "broker/core/settings.h"
#include "waybill/admin.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// Makes the message of a schedule's run, and has the router accept it as it would a client's.
class RunSender {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    const CatalogPublisher& catalog;
    Router& router;
  };

  // `seed` must be new whenever the node's memory is. The ids of runs follow from it.
  RunSender(const Deps& deps, uint64_t seed) : deps_(deps), seed_(seed) {}

  // PERMISSION_DENIED unless the schedule's owner could send its message itself, now.
  absl::Status CheckRights(const storage::Schedule& record) const;
  // Why the router would refuse a run now, as far as its receiver is concerned.
  absl::Status CheckReceiver(const storage::Schedule& record) const;
  // UNAVAILABLE while the receiver's schema is needed and not known.
  absl::StatusOr<RequestEncoder::Request> RequestOf(const admin::ScheduleSettings& settings) const;

  // After an error nothing has been sent.
  absl::StatusOr<admin::ScheduleRun> Send(const storage::Schedule& record, Millis due_at);
  // Whether the id is that of a run which has been sent since the node started, in this schedule's name.
  bool HasSent(const storage::Schedule& record, const wire::Id& id) const;

  // The application that its runs come from.
  static std::string SourceOf(const storage::Schedule& record);

 private:
  uint64_t StreamOf(const storage::Schedule& record) const;
  wire::Message Compose(const storage::Schedule& record, RequestEncoder::Request request,
                        Millis due_at) const;

  const Deps deps_;
  const uint64_t seed_;
  uint64_t last_number_ = 0;
};

}  // namespace waybill::core
