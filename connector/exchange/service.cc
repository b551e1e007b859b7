#include "connector/exchange/service.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "connector/amqp/consumer.h"
#include "connector/amqp/publisher.h"
#include "connector/exchange/message_tables.h"

namespace waybill::connector::exchange {
namespace {

constexpr absl::Duration kPauseAfterFailure = absl::Seconds(1);
constexpr absl::Duration kPauseWhileStopping = absl::Milliseconds(250);
// How long the worker of a changed row may take to finish its batch. An alarm of RabbitMQ could hold it for
// ever.
constexpr std::chrono::seconds kStopGrace{5};

}  // namespace

Service::Service(DatabaseAccess access, Settings settings, Log log)
    : access_(std::move(access)),
      settings_(std::move(settings)),
      log_(std::move(log)),
      log_table_(access_.database),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Service::Run(const std::stop_token& stop) {
  std::optional<absl::Status> last;
  while (!stop.stop_requested()) {
    const absl::Status status = Reload();
    if (status != last && status.ok()) LogStatus(Severity::kInfo, "running");
    if (status != last && !status.ok())
      LogStatus(Severity::kWarning, absl::StrCat("will try again: ", status.message()));
    last = status;
    absl::Duration pause = settings_.reload_interval;
    if (IsAnyStopping()) pause = std::min(pause, kPauseWhileStopping);
    Pause(stop, status.ok() ? pause : std::min(settings_.reload_interval, kPauseAfterFailure));
  }
  StopOutdated({});
  workers_.clear();
  LogStatus(Severity::kInfo, "stopped");
}

absl::Status Service::Reload() {
  if (!session_.ok()) session_ = Session::Open(access_.database);
  if (!session_.ok()) return session_.status();
  const absl::StatusOr<QueuesById> queues = ReadQueues(*session_, settings_);
  if (queues.ok()) {
    StopOutdated(*queues);
    StartMissing(*queues);
  } else {
    session_ = queues.status();
  }
  return queues.status();
}

// It never waits for a worker, so one that is stuck delays no change to another row.
void Service::StopOutdated(const QueuesById& queues) {
  const auto now = std::chrono::steady_clock::now();
  for (auto& [id, entry] : workers_) {
    const auto wanted = queues.find(id);
    if (!entry.stopping_since && (wanted == queues.end() || wanted->second != entry.queue))
      entry.stopping_since = now;
    if (!entry.stopping_since || !entry.worker) continue;
    entry.worker->RequestStop();
    if (now - *entry.stopping_since >= kStopGrace) entry.worker->Abort();
  }
  std::erase_if(workers_, [](const auto& item) {
    const QueueWorker& entry = item.second;
    return entry.stopping_since && (!entry.worker || entry.worker->finished());
  });
}

bool Service::IsAnyStopping() const {
  return std::ranges::any_of(workers_,
                             [](const auto& item) { return item.second.stopping_since.has_value(); });
}

// A changed row gets its new worker only when the old one has finished, since both would send the same rows.
void Service::StartMissing(const QueuesById& queues) {
  for (const auto& [id, queue] : queues) {
    if (workers_.contains(id)) continue;
    if (!queue.ok())
      LogStatus(Severity::kError,
                absl::StrCat("row ", id, " of Queues is left out: ", queue.status().message()), id);
    workers_[id] = {.queue = queue,
                    .worker = queue.ok() ? std::make_unique<Worker>(FlowOf(*queue), log_) : nullptr};
  }
}

Flow Service::FlowOf(const QueueSettings& queue) {
  Flow flow{.name = WorkerName(queue),
            .on_status = [this, queue](Severity severity, const std::string& text) {
              LogEntry entry = LogEntry::Of(queue, text, "");
              entry.is_error = severity != Severity::kInfo;
              log_table_.Write(entry);
            }};
  if (queue.outbound) {
    flow.open_source = [this, queue](const FlowContext& /*context*/) { return OpenOutbound(access_, queue); };
    flow.open_sink = [queue](const FlowContext& context) {
      return amqp::OpenPublisher(queue.server, queue.target, context);
    };
  } else {
    flow.open_source = [queue](const FlowContext& context) {
      return amqp::OpenConsumer(queue.server, queue.target.routing_key, context);
    };
    flow.open_sink = [this, queue](const FlowContext& context) {
      return OpenInbound(access_, queue, context);
    };
  }
  return flow;
}

void Service::LogStatus(Severity severity, const std::string& text, std::optional<int64_t> queue_id) {
  log_.write(severity, "Service: " + text);
  log_table_.Write({.is_error = severity != Severity::kInfo, .queue_id = queue_id, .message = text});
}

}  // namespace waybill::connector::exchange
