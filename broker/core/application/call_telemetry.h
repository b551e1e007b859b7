#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "broker/core/application/instances.h"
#include "broker/core/now.h"
#include "broker/core/queue/entry.h"
#include "broker/core/telemetry/method_stats.h"
#include "broker/core/telemetry/telemetry.h"
#include "broker/storage/records/encoded_message.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Puts what becomes of an application's calls into its statistics, the log and the spans.
class CallTelemetry {
 public:
  CallTelemetry(Telemetry& telemetry, const Now& now, const std::string& application,
                const Instances& instances)
      : telemetry_(telemetry), now_(now), application_(application), instances_(instances) {}

  // `delivered` is the copy of the message that goes to the instance.
  void OnDeliver(DeliveryRecord& record, records::EncodedMessage& delivered) {
    record.at = now_.wall;
    record.span = telemetry_.tracer.enabled() ? telemetry_.tracer.BeginAttempt(delivered) : 0;
  }

  // Each of these is called before the outcome or the error is acted on.
  void OnOutcome(const Instance& instance, const DeliveryBatch& batch, const wire::Outcome& outcome);
  // For an attempt that the broker itself fails. `instance` is null if none has got the message.
  void OnFailure(const Instance* instance, Entry& entry, const wire::Status& error);
  void OnDirectOutcome(const Instance* instance, const wire::Message& call, const DeliveryRecord& record,
                       const wire::Outcome& outcome);
  void OnDirectFailure(const Instance* instance, const wire::Message& call, const DeliveryRecord& record,
                       const absl::Status& why);

  void OnInstanceLost(const Instance& instance, const absl::Status& why);
  // For a delivery that a lost instance held, and that does not count as an attempt.
  void OnInterrupted(const Instance& instance, const DeliveryBatch& batch);

  uint64_t lost_instances() const { return lost_instances_; }
  void DescribeMethods(admin::ApplicationStatus& status) const;

 private:
  // How one delivery has ended.
  struct Run {
    absl::StatusCode code = absl::StatusCode::kOk;
    // False if no handler has started.
    bool ran = true;
    // By the wall clock.
    int64_t start_us = 0;
    int64_t end_us = 0;
  };

  Run RunOf(const DeliveryRecord& record, absl::StatusCode code, bool ran, uint64_t run_us = 0) const;
  Run RunOf(const DeliveryRecord& record, const wire::Outcome& outcome) const;
  MethodCounters& Count(MethodTable& table, const std::string& method, const Run& run);
  void RecordQueued(const Instance* instance, Entry& entry, const Run& run);
  void RecordDirect(const Instance* instance, const wire::Message& call, const DeliveryRecord& record,
                    const Run& run);
  void TraceQueued(const Instance* instance, Entry& entry, const Run& run);

  Telemetry& telemetry_;
  const Now& now_;
  const std::string& application_;
  const Instances& instances_;
  MethodTable queued_{telemetry_.methods};
  MethodTable direct_{telemetry_.methods};
  uint64_t lost_instances_ = 0;
};

}  // namespace waybill::core
