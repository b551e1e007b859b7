#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "broker/core/admin/admin_log.h"
#include "broker/core/admin/backup_requests.h"
#include "broker/core/admin/call_requests.h"
#include "broker/core/admin/change_checks.h"
#include "broker/core/admin/dead_letter_requests.h"
#include "broker/core/admin/endpoint_problems.h"
#include "broker/core/admin/message_reporter.h"
#include "broker/core/admin/message_requests.h"
#include "broker/core/admin/message_scanner.h"
#include "broker/core/admin/network_requests.h"
#include "broker/core/admin/partition_redirects.h"
#include "broker/core/admin/partition_requests.h"
#include "broker/core/admin/run_changes.h"
#include "broker/core/admin/run_requests.h"
#include "broker/core/admin/saga_requests.h"
#include "broker/core/admin/schedule_requests.h"
#include "broker/core/admin/schema_requests.h"
#include "broker/core/admin/state_requests.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/calls/result_store.h"
#include "broker/core/clients/sessions.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/caller_filter.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/random.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/forwarding/request_forwarder.h"
#include "broker/core/forwarding/transit_queues.h"
#include "broker/core/now.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/routing/router.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "broker/storage/store/store.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The admin API, one for every way in.
class AdminService {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Settings& settings;
    const Now& now;
    Effects& effects;
    Random& random;
    Alarms& alarms;
    const DiskBudget& disk;
    const admin::Drops& drops;
    QueueRegistry& queues;
    MessageLocator& locator;
    const ResultStore& results;
    ApplicationRegistry& applications;
    Network& network;
    TransitQueues& transits;
    RequestForwarder& forwarder;
    Router& router;
    const Sessions& sessions;
    PendingSends& pending_sends;
    DirectCalls& calls;
    EndedSagas& ended_sagas;
    const RunContext::Deps& workflows;
    Idempotency& idempotency;
    Schedules& schedules;
    ReplyWriters& reply_writers;
    const Watches& watches;
    Partitions& partitions;
  };

  explicit AdminService(const Deps& deps) : deps_(deps) {}

  // Passes the question on if it is for another node. `account` is empty unless it is an application account.
  void Ask(const wire::Question& question, const std::string& account, const AdminResponder& responder);

  EndpointProblems& endpoint_problems() { return endpoint_problems_; }
  void SetReplication(const store::Replication& replication) { replication_ = replication; }

 private:
  void AskOneNode(const wire::Question& question, const std::string& account,
                  const AdminResponder& responder);
  absl::Status Begin(const admin::Request& request, const CallerFilter& callers, const std::string& account,
                     const wire::Requester& requester, const AdminResponder& responder);
  // For a request that adds a route, or adds or updates an application.
  absl::StatusOr<admin::Response> ChangeWithConcerns(const admin::Request& request);
  // NOT_FOUND, with the nearest name, if the request names a queue that does not exist.
  absl::Status CheckQueue(const admin::Request& request);
  void SetPaused(const std::string& name, bool paused) const;
  absl::Status ChangeApplication(const admin::Request& request, admin::Response& response);
  absl::Status Subscribe(const admin::SubscriptionChange& change, const std::string& account);
  admin::Response Status(const admin::GetStatus& request);

  const Deps deps_;
  const Millis started_ = deps_.now.steady;
  MessageReporter reporter_{{deps_.settings, deps_.now, deps_.effects, deps_.queues}};
  MessageRequests messages_{deps_.settings, deps_.locator, reporter_, deps_.reply_writers};
  MessageScanner scanner_{
      {deps_.scheduler, deps_.now, deps_.effects, deps_.disk, deps_.queues, deps_.locator, reporter_}};
  CallRequests calls_{{deps_.scheduler, deps_.settings, deps_.now, deps_.effects, deps_.pending_sends,
                       deps_.calls, deps_.router, deps_.idempotency}};
  ChangeChecks checks_{{deps_.settings, deps_.applications, deps_.network}};
  EndpointProblems endpoint_problems_;
  std::optional<store::Replication> replication_;
  DeadLetterRequests dead_letters_{
      {deps_.settings, deps_.now, deps_.disk, deps_.locator, reporter_, scanner_}};
  SagaRequests sagas_{{deps_.scheduler, deps_.settings, deps_.now, deps_.effects, deps_.disk,
                       deps_.applications, deps_.pending_sends, deps_.ended_sagas, deps_.idempotency}};
  RunRequests runs_{deps_.scheduler, deps_.effects, deps_.applications};
  RunChanges run_changes_{{deps_.scheduler, deps_.workflows, deps_.applications, deps_.idempotency}};
  PartitionRequests partitions_{{deps_.settings, deps_.network, deps_.partitions}};
  PartitionRedirects redirects_{{deps_.scheduler, deps_.settings, deps_.now, deps_.network, deps_.queues,
                                 deps_.partitions,
                                 [this](const wire::Question& question, const AdminResponder& responder) {
                                   AskOneNode(question, "", responder);
                                 }}};
  AdminLog log_{deps_.settings, deps_.now, deps_.effects};
  ScheduleRequests schedules_{{deps_.now, deps_.effects, deps_.disk, deps_.schedules}};
  BackupRequests backups_{{deps_.scheduler, deps_.now, deps_.effects, deps_.random, deps_.alarms}};
  StateRequests states_{deps_.scheduler, deps_.effects, deps_.applications, deps_.ended_sagas};
  SchemaRequests schemas_{{deps_.settings, deps_.now, deps_.effects, deps_.queues}, deps_.applications};
  NetworkRequests network_{{deps_.settings, deps_.now, deps_.queues, deps_.applications, deps_.network,
                            deps_.transits, deps_.router}};
};

}  // namespace waybill::core
