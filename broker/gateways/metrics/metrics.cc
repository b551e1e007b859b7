#include "broker/gateways/metrics/metrics.h"

#include <prometheus/histogram.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "broker/gateways/metrics/method_metrics.h"

namespace waybill::metrics {
namespace {

using admin::ApplicationStatus;
using admin::LinkStatus;
using admin::NodeStatus;
using admin::PartitionedStatus;
using admin::TransitStatus;
using prometheus::ClientMetric;
using prometheus::MetricFamily;
using enum prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// Defines one metric. Each Item has one series of it.
template <typename Item>
struct Definition {
  const char* name;
  prometheus::MetricType type;
  double (*read)(const Item&);
  const char* help;
};

template <auto field, typename Item>
double Field(const Item& item) {
  return static_cast<double>((item.*field)());
}

double Seconds(int64_t ms) { return absl::ToDoubleSeconds(absl::Milliseconds(ms)); }

template <typename Queue>
double Age(const Queue& queue) {
  if (queue.oldest_at_ms() == 0) return 0;
  return std::max(0.0, Seconds(absl::ToUnixMillis(absl::Now())) - Seconds(queue.oldest_at_ms()));
}

constexpr Definition<NodeStatus> kNodeMetrics[] = {
    {"waybill_uptime_seconds", Gauge, [](const NodeStatus& node) { return Seconds(node.uptime_ms()); },
     "Time since the node was loaded from its store."},
    {"waybill_connections", Gauge, Field<&NodeStatus::connections>, "Connected clients."},
    {"waybill_alarms", Gauge, Field<&NodeStatus::alarms_size>,
     "Signs that a store has lost what it committed."},
    {"waybill_disk_level", Gauge, Field<&NodeStatus::disk>,
     "0: the disk has room; 1: persistent sends are refused; 2: only acknowledgements commit."},
    {"waybill_result_bytes", Gauge, Field<&NodeStatus::result_bytes>, "The size of the kept results."},
    {"waybill_reply_stream_bytes", Gauge, Field<&NodeStatus::reply_stream_bytes>,
     "The size of the stored replies of durable streams."},
    {"waybill_reply_streams_waiting", Gauge, Field<&NodeStatus::waiting_reply_streams>,
     "Handlers of durable streams that wait for a reader, or for room on the disk."},
    {"waybill_stored_replies_total", Counter, Field<&NodeStatus::stored_replies>,
     "Replies that were stored."},
    {"waybill_watches", Gauge, Field<&NodeStatus::watches>, "Watches of this node's events."},
};

template <auto field>
double ScheduleTotal(const NodeStatus& node) {
  return Field<field>(node.schedules());
}

template <auto field>
double ScheduleCount(const NodeStatus& node) {
  return Field<field>(node.schedules().counts());
}

constexpr Definition<NodeStatus> kScheduleMetrics[] = {
    {"waybill_schedules", Gauge, ScheduleTotal<&admin::ScheduleTotals::schedules>, "Schedules."},
    {"waybill_schedules_paused", Gauge, ScheduleTotal<&admin::ScheduleTotals::paused>, "Paused schedules."},
    {"waybill_schedules_blocked", Gauge, ScheduleTotal<&admin::ScheduleTotals::blocked>,
     "Schedules that cannot fire, and keep trying."},
    {"waybill_schedules_failing", Gauge, ScheduleTotal<&admin::ScheduleTotals::failing>,
     "Schedules whose last run to end has failed."},
    {"waybill_schedule_runs_total", Counter, ScheduleCount<&admin::ScheduleCounts::started>,
     "Runs that schedules have started."},
    {"waybill_schedule_failures_total", Counter, ScheduleCount<&admin::ScheduleCounts::failed>,
     "Runs of schedules that have failed."},
    {"waybill_schedule_skipped_total", Counter, ScheduleCount<&admin::ScheduleCounts::skipped>,
     "Firings that were skipped because an earlier run had not ended."},
    {"waybill_schedule_missed_total", Counter, ScheduleCount<&admin::ScheduleCounts::missed>,
     "Firings whose time had passed, and that catch_up left out."},
};

// Something that the broker drops because its settings ask for that.
struct DropCount {
  const char* kind;
  uint64_t count;
};

constexpr Definition<DropCount> kDrops = {
    "waybill_drops_total", Counter, [](const DropCount& drop) { return static_cast<double>(drop.count); },
    "Events and results that were dropped as the settings ask."};

std::vector<DropCount> DropCounts(const admin::Drops& drops) {
  return {
      {"unsubscribed_events", drops.unsubscribed_events()},   {"overflow_events", drops.overflow_events()},
      {"fetched_results", drops.fetched_results()},           {"replies", drops.replies()},
      {"unread_reply_streams", drops.unread_reply_streams()}, {"watched_events", drops.watched_events()},
      {"unfetched_results", drops.unfetched_results()}};
}

constexpr Definition<NodeStatus> kDiskFree = {
    "waybill_disk_free_bytes", Gauge, Field<&NodeStatus::disk_free_bytes>, "Room left for the store."};

constexpr Definition<NodeStatus> kReplicationMetrics[] = {
    {"waybill_commits_replicated", Gauge,
     [](const NodeStatus& node) { return node.replication().replicated() ? 1.0 : 0.0; },
     "1 if the database confirms a commit only once a replica has it on disk."},
    {"waybill_database_replicas", Gauge,
     [](const NodeStatus& node) { return static_cast<double>(node.replication().replicas_size()); },
     "Replicas that are connected to the database's primary."},
};

using Machine = admin::ReplicationStatus::Machine;

constexpr Definition<Machine> kMachineMetrics[] = {
    {"waybill_certificate_expiry_timestamp_seconds", Gauge,
     [](const Machine& machine) { return Seconds(machine.certificate_expires_at_ms()); },
     "When the first certificate of a cluster's machine expires."},
};

Labels LabelsOf(const Machine& machine) { return {{"machine", machine.name()}}; }

constexpr Definition<ApplicationStatus> kApplicationMetrics[] = {
    {"waybill_queue_messages", Gauge, Field<&ApplicationStatus::messages>,
     "Messages that have not ended: in line, running, retrying or delayed."},
    {"waybill_queue_bytes", Gauge, Field<&ApplicationStatus::bytes>,
     "Payloads of the messages that have not ended."},
    {"waybill_queue_running", Gauge, Field<&ApplicationStatus::running>, "Messages that instances hold."},
    {"waybill_queue_delayed", Gauge, Field<&ApplicationStatus::delayed>, "Messages that are not due yet."},
    {"waybill_queue_oldest_age_seconds", Gauge, Age, "How long the oldest message has been due."},
    {"waybill_queue_dead_letters", Gauge, Field<&ApplicationStatus::dead>, "Dead letters."},
    {"waybill_queue_unseen_failures", Gauge, Field<&ApplicationStatus::unseen>,
     "Of the dead letters, failed calls whose result nobody has fetched."},
    {"waybill_dropped_events_total", Counter, Field<&ApplicationStatus::dropped>,
     "Events that were dropped because the queue was full."},
    {"waybill_queue_paused", Gauge, Field<&ApplicationStatus::paused>, "1 if the queue is paused."},
    {"waybill_application_warnings", Gauge, Field<&ApplicationStatus::warnings_size>,
     "Warnings in the status, such as of an incompatible schema or of held sagas."},
    {"waybill_instances", Gauge, Field<&ApplicationStatus::instances>, "Instances that take messages."},
    {"waybill_accepted_total", Counter, Field<&ApplicationStatus::accepted>, "Messages that were queued."},
    {"waybill_handled_total", Counter, Field<&ApplicationStatus::handled>,
     "Queued messages that ended with a handler's OK."},
    {"waybill_retries_total", Counter, Field<&ApplicationStatus::retried>,
     "Attempts that failed and were to be repeated."},
    {"waybill_dead_lettered_total", Counter, Field<&ApplicationStatus::dead_lettered>,
     "Messages that became dead letters, without unseen failures."},
    {"waybill_lost_instances_total", Counter, Field<&ApplicationStatus::lost_instances>,
     "Instances that crashed, froze or were cut off."},
    {"waybill_queue_tenants", Gauge, Field<&ApplicationStatus::tenants>,
     "Tenants that have messages or dead letters."},
    {"waybill_queue_limited", Gauge,
     [](const ApplicationStatus& status) { return status.limited_by().empty() ? 0.0 : 1.0; },
     "1 if messages wait for a limit or a back-off."},
    {"waybill_throttled_total", Counter, Field<&ApplicationStatus::throttled>,
     "Deliveries that were answered with a request to slow down."},
    {"waybill_direct_calls_total", Counter, Field<&ApplicationStatus::direct_calls>, "Direct calls."},
    {"waybill_open_streams", Gauge, Field<&ApplicationStatus::open_streams>,
     "Direct streaming calls that instances hold."},
    {"waybill_stream_requests_total", Counter, Field<&ApplicationStatus::stream_requests>,
     "Items that the callers of direct streaming calls have sent."},
    {"waybill_stream_replies_total", Counter, Field<&ApplicationStatus::stream_replies>,
     "Items that the handlers of direct streaming calls have sent."},
};

template <auto field>
double RunCount(const ApplicationStatus& application) {
  return Field<field>(application.runs());
}

constexpr Definition<ApplicationStatus> kWorkflowMetrics[] = {
    {"waybill_workflow_runs_open", Gauge, RunCount<&wire::RunCounts::open>,
     "Runs of workflows that have not ended."},
    {"waybill_workflow_runs_held", Gauge, RunCount<&wire::RunCounts::held>,
     "Of the open runs, those that need an operator or a deploy."},
    {"waybill_workflow_runs_started_total", Counter, RunCount<&wire::RunCounts::started>,
     "Runs that have started."},
    {"waybill_workflow_runs_completed_total", Counter, RunCount<&wire::RunCounts::completed>,
     "Runs that have ended with a reply."},
    {"waybill_workflow_runs_failed_total", Counter, RunCount<&wire::RunCounts::failed>,
     "Runs that have ended with an error."},
    {"waybill_workflow_runs_cancelled_total", Counter, RunCount<&wire::RunCounts::cancelled>,
     "Runs that were cancelled or terminated."},
};

// Without totals, the status has one share: the node's own.
template <auto field>
double OwnShare(const PartitionedStatus& partitioned) {
  return partitioned.shares().empty() ? 0 : Field<field>(partitioned.shares(0));
}

constexpr Definition<PartitionedStatus> kPartitionMetrics[] = {
    {"waybill_partitions", Gauge, Field<&PartitionedStatus::partitions>,
     "The application's partitions on all nodes; 0 until they have agreed on the first map."},
    {"waybill_partitions_owned", Gauge, OwnShare<&PartitionedStatus::Share::owned>,
     "Partitions that this node owns."},
    {"waybill_partitions_moving", Gauge, OwnShare<&PartitionedStatus::Share::moving>,
     "Of those, the ones that are to move."},
    {"waybill_partitions_paused", Gauge, OwnShare<&PartitionedStatus::Share::paused>,
     "Of those, the ones whose calls wait because they are leaving or arriving, or are lost."},
    {"waybill_partitions_lost", Gauge, OwnShare<&PartitionedStatus::Share::lost>,
     "Of those, the ones that its store lacks."},
    {"waybill_partition_held_calls", Gauge, OwnShare<&PartitionedStatus::Share::held>,
     "Queued calls that wait on this node for a move or for the first map."},
};

constexpr Definition<LinkStatus> kLinkMetrics[] = {
    {"waybill_link_up", Gauge, Field<&LinkStatus::up>, "1 if the link is up."},
    {"waybill_link_messages", Gauge, Field<&LinkStatus::messages>, "Messages that wait to cross the link."},
    {"waybill_link_bytes", Gauge, Field<&LinkStatus::bytes>, "Payloads that wait to cross the link."},
};

constexpr Definition<TransitStatus> kTransitMetrics[] = {
    {"waybill_transit_messages", Gauge, Field<&TransitStatus::messages>,
     "Messages that wait for another node."},
    {"waybill_transit_bytes", Gauge, Field<&TransitStatus::bytes>, "Payloads that wait for another node."},
    {"waybill_transit_oldest_age_seconds", Gauge, Age,
     "How long the oldest message for another node has been due."},
    {"waybill_transit_dead_letters", Gauge, Field<&TransitStatus::dead>,
     "Dead letters that were for another node."},
    {"waybill_transit_unseen_failures", Gauge, Field<&TransitStatus::unseen>,
     "Of the dead letters for another node, failed calls whose result nobody has fetched."},
};

Labels LabelsOf(const NodeStatus& /*node*/) { return {}; }
Labels LabelsOf(const ApplicationStatus& application) {
  return {{"application", application.settings().name()}};
}
Labels LabelsOf(const PartitionedStatus& partitioned) { return {{"application", partitioned.application()}}; }
Labels LabelsOf(const DropCount& drop) { return {{"kind", drop.kind}}; }
Labels LabelsOf(const LinkStatus& link) { return {{"neighbour", link.node()}}; }
Labels LabelsOf(const TransitStatus& transit) { return {{"queue", transit.name()}}; }

ClientMetric Sample(Labels labels, double value) {
  ClientMetric sample;
  sample.label = std::move(labels);
  // The serializer reads the one that fits the family's type.
  sample.counter.value = sample.gauge.value = value;
  return sample;
}

void Collect(const auto& definitions, const auto& items, std::vector<MetricFamily>& families) {
  if (items.empty()) return;
  for (const auto& definition : definitions) {
    MetricFamily& family =
        families.emplace_back(MetricFamily{definition.name, definition.help, definition.type, {}});
    for (const auto& item : items) family.metric.push_back(Sample(LabelsOf(item), definition.read(item)));
  }
}

void CollectSpans(const SpanCounts& spans, std::vector<MetricFamily>& families) {
  const auto read = [](const std::atomic<uint64_t>& count) { return static_cast<double>(count.load()); };
  families.push_back({"waybill_spans_exported_total",
                      "Spans that the collector has taken.",
                      Counter,
                      {Sample({}, read(spans.exported))}});
  families.push_back({"waybill_spans_buffered",
                      "Spans that wait for the collector.",
                      Gauge,
                      {Sample({}, read(spans.buffered))}});
  families.push_back({"waybill_spans_dropped_total",
                      "Spans that have not reached the collector.",
                      Counter,
                      {Sample({{"reason", "buffer_full"}}, read(spans.overflowed)),
                       Sample({{"reason", "refused"}}, read(spans.refused)),
                       Sample({{"reason", "undelivered"}}, read(spans.undelivered))}});
}

// The metrics that a standby has too.
std::vector<MetricFamily> BrokerFamilies(const std::string& node, const std::string& version,
                                         bool is_active) {
  return {{"waybill_info",
           "The node's name and release.",
           Gauge,
           {Sample({{"node", node}, {"version", version}}, 1)}},
          {"waybill_active",
           "1 if this broker serves its node; 0 if it stands by or waits for its database.",
           Gauge,
           {Sample({{"node", node}}, is_active ? 1 : 0)}}};
}

}  // namespace

Metrics::Metrics()
    : commits_(std::make_unique<prometheus::Histogram>(prometheus::Histogram::BucketBoundaries{
          0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10})) {}

Metrics::~Metrics() = default;

void Metrics::OnCommit(absl::Duration took) { commits_->Observe(absl::ToDoubleSeconds(took)); }

std::string Metrics::Render(const NodeStatus& status) const {
  std::vector<MetricFamily> families = BrokerFamilies(status.node(), status.version(), /*is_active=*/true);
  families.push_back({"waybill_commit_duration_seconds",
                      "How long the store took to make a batch of changes durable.",
                      Histogram,
                      {commits_->Collect()}});
  const std::span node(&status, 1);
  Collect(kNodeMetrics, node, families);
  Collect(kScheduleMetrics, node, families);
  if (status.has_disk_free_bytes()) Collect(std::span(&kDiskFree, 1), node, families);
  if (status.has_replication()) Collect(kReplicationMetrics, node, families);
  Collect(kMachineMetrics, status.replication().machines(), families);
  Collect(std::span(&kDrops, 1), DropCounts(status.drops()), families);
  Collect(kApplicationMetrics, status.applications(), families);
  Collect(kWorkflowMetrics, status.applications(), families);
  Collect(kPartitionMetrics, status.partitioned(), families);
  CollectMethods(status, families);
  CollectSpans(spans_, families);
  Collect(kLinkMetrics, status.links(), families);
  Collect(kTransitMetrics, status.transits(), families);
  return prometheus::TextSerializer().Serialize(families);
}

std::string RenderStandby(const std::string& node, const std::string& version) {
  return prometheus::TextSerializer().Serialize(BrokerFamilies(node, version, /*is_active=*/false));
}

}  // namespace waybill::metrics
