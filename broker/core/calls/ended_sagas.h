#pragma once

#include <string>

#include "broker/core/calls/retention.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/settings.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/startup_state.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Writes a record of how and why each saga ended, in the commit that ends it. The records are kept for
// `keep_ended_sagas`, and the oldest go sooner at `ended_sagas_size`.
class EndedSagas final : private Retention::SizeLimit {
 public:
  struct Deps {
    const Settings& settings;
    Retention::Deps retention;
    const DiskBudget& disk;
  };

  EndedSagas(const Deps& deps, const records::StartupState& saved)
      : deps_(deps),
        retention_(deps.retention, records::Kind::kEndedSagaAges, deps.settings.keep_ended_sagas, saved,
                   this) {}

  // For a saga that its handler has ended while it handled `cause`.
  void Add(const std::string& application, const wire::Message& cause, const wire::SagaEnd& end);
  // For a saga whose state an admin has deleted.
  void AddDropped(const std::string& application, const std::string& key, const std::string& phase,
                  const std::string& account, const std::string& reason);

  void OnSettingsChanged() { retention_.Schedule(); }

 private:
  void Keep(const std::string& application, const std::string& key, admin::EndedSaga record);

  bool MustShrink(const Retention& retention) const override {
    return retention.bytes() > deps_.settings.ended_sagas_bytes;
  }
  void OnEvicted(const Retention& /*retention*/, const std::string& /*key*/,
                 storage::Retained& /*value*/) override {}
  void OnShrunk() override {}

  const Deps deps_;
  Retention retention_;
};

}  // namespace waybill::core
