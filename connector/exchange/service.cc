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
    if (status != last && status.ok()) Announce(Severity::kInfo, "running");
    if (status != last && !status.ok())
      Announce(Severity::kWarning, absl::StrCat("will try again: ", status.message()));
    last = status;
    Pause(stop,
          status.ok() ? settings_.reload_interval : std::min(settings_.reload_interval, kPauseAfterFailure));
  }
  Apply({});
  Announce(Severity::kInfo, "stopped");
}

absl::Status Service::Reload() {
  if (!session_.ok()) session_ = Session::Open(access_.database);
  if (!session_.ok()) return session_.status();
  const absl::StatusOr<Lines> lines = ReadLines(*session_, settings_);
  if (lines.ok()) {
    Apply(*lines);
  } else {
    session_ = lines.status();
  }
  return lines.status();
}

void Service::Apply(const Lines& lines) {
  const auto outdated = [&](const auto& post) {
    const auto wanted = lines.find(post.first);
    return wanted == lines.end() || wanted->second != post.second.line;
  };
  for (const auto& post : posts_) {
    if (outdated(post) && post.second.worker) post.second.worker->RequestStop();
  }
  std::erase_if(posts_, outdated);
  for (const auto& [id, line] : lines) {
    if (posts_.contains(id)) continue;
    if (!line.ok())
      Announce(Severity::kError,
               absl::StrCat("row ", id, " of Queues is left out: ", line.status().message()), id);
    posts_[id] = {.line = line,
                  .worker = line.ok() ? std::make_unique<Worker>(FlowOf(*line), log_) : nullptr};
  }
}

Flow Service::FlowOf(const Line& line) {
  Flow flow{.name = WorkerName(line), .witness = [this, line](Severity severity, const std::string& text) {
              LogEntry entry = LogEntry::Of(line, text, "");
              entry.is_error = severity != Severity::kInfo;
              log_table_.Write(entry);
            }};
  if (line.outbound) {
    flow.open_source = [this, line] { return OpenOutbound(access_, line); };
    flow.open_sink = [line](const Warn& warn) { return amqp::OpenPublisher(line.server, line.target, warn); };
  } else {
    flow.open_source = [line] { return amqp::OpenConsumer(line.server, line.target.routing_key); };
    flow.open_sink = [this, line](const Warn&) { return OpenInbound(access_, line); };
  }
  return flow;
}

void Service::Announce(Severity severity, const std::string& text, std::optional<int64_t> queue_id) {
  log_.write(severity, "Service: " + text);
  log_table_.Write({.is_error = severity != Severity::kInfo, .queue_id = queue_id, .message = text});
}

}  // namespace waybill::connector::exchange
