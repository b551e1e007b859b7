#include "broker/core/admin/message_reporter.h"

#include <cstdint>

#include "broker/core/calls/completion_handler.h"
#include "broker/storage/records/keys.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

// For a message that could start.
void DescribeWait(const Queue& queue, admin::MessageReport& report) {
  queue.is_paused() ? report.set_state(admin::MessageReport::PAUSED)
                    : queue.owner().DescribeWait(queue, report);
}

void DescribeSuspended(const records::FoundMessage& found, admin::MessageReport& report) {
  const Suspension why = found.message.state.suspension();
  if (why == storage::StoredMessage::EARLY_SIGNAL) {
    report.set_state(admin::MessageReport::DELAYED);
    report.set_until_ms(records::TimeOf(found.location));
    report.set_waiting_for("its workflow's run to start; without one it is then a dead letter");
  } else if (why == storage::StoredMessage::NEXT_START) {
    report.set_state(admin::MessageReport::QUEUED);
    report.set_waiting_for("the end of an earlier run of its workflow with the same key");
  } else if (why == storage::StoredMessage::WAITING_INPUT) {
    report.set_state(admin::MessageReport::QUEUED);
    report.set_waiting_for(
        "its workflow's run, which is held or has earlier inputs; see `waybill workflow show`");
  } else {
    report.set_state(admin::MessageReport::RUNNING);
    report.set_waiting_for(
        why == storage::StoredMessage::STARTED_RUN
            ? "the end of the workflow's run that it has started; see `waybill workflow show`"
            : "the end of the workflow's run that it has joined; see `waybill workflow show`");
  }
}

void DescribeDelay(admin::MessageReport& report) {
  report.set_state(admin::MessageReport::DELAYED);
  report.set_until_ms(report.message().due_at_ms());
}

}  // namespace

admin::MessageReport MessageReporter::Report(records::FoundMessage& found, bool with_payload) const {
  const std::string& node = deps_.settings.node;
  if (found.place == records::Place::kHistory)
    return ReportOf(found.message, QueueOfEnded(found.message), node, with_payload);
  const Queue* queue = deps_.queues.Find(found.queue());
  const Entry* entry = queue == nullptr ? nullptr : queue->entries().Find(found.message.position());
  admin::MessageReport report =
      ReportOf(entry != nullptr ? static_cast<const records::QueuedMessage&>(*entry) : found.message,
               found.queue(), node, with_payload);
  if (entry != nullptr) {
    DescribeInMemory(*queue, *entry, report);
  } else if (found.kind() == records::Kind::kDead) {
    report.set_state(admin::MessageReport::DEAD);
    report.set_holds_key(queue != nullptr && !found.message.key().empty() &&
                         HolderOfKey(*queue, found) == found.message.position());
  } else if (queue != nullptr) {
    DescribeOnDisk(*queue, found, report);
  }
  return report;
}

void MessageReporter::DescribeInMemory(const Queue& queue, const Entry& entry,
                                       admin::MessageReport& report) const {
  switch (entry.phase) {
    case Entry::Phase::kReady:
      DescribeWait(queue, report);
      if (entry.is_suspect() && report.state() == admin::MessageReport::QUEUED)
        report.set_waiting_for("its turn among the messages that instances held when they died");
      return;
    case Entry::Phase::kTaken:
      return queue.id().leaves_node() ? queue.owner().DescribeShipment(report)
                                      : report.set_state(admin::MessageReport::RUNNING);
    case Entry::Phase::kBehindKey:
    case Entry::Phase::kBehindDirectCall:
      return report.set_state(admin::MessageReport::BEHIND_KEY);
    case Entry::Phase::kDeferred:
      DescribeRetry(queue, entry.deferred_until, report);
      return report.set_waiting_for(entry.waiting_for);
    case Entry::Phase::kDelayed:
      return DescribeDelay(report);
  }
}

uint64_t MessageReporter::HolderOfKey(const Queue& queue, records::FoundMessage& found) const {
  uint64_t holder = queue.keys().HolderOf(found.message.key());
  if (found.key_record && !queue.keys().Contains(found.message.key())) {
    if (const storage::BlockedKey* record = found.key_record->Current(deps_.effects.writes))
      holder = record->holder();
  }
  return holder;
}

bool MessageReporter::IsBehindKey(const Queue& queue, records::FoundMessage& found) const {
  const uint64_t holder = HolderOfKey(queue, found);
  return holder != 0 && holder != found.message.position();
}

void MessageReporter::DescribeOnDisk(const Queue& queue, records::FoundMessage& found,
                                     admin::MessageReport& report) const {
  if (found.place == records::Place::kShipment) return queue.owner().DescribeShipment(report);
  if (found.message.state.suspension() != storage::StoredMessage::NOT_SUSPENDED)
    return DescribeSuspended(found, report);
  if (records::IsUnplaced(found.location)) {
    report.set_state(admin::MessageReport::QUEUED);
    return report.set_waiting_for("the broker to read which keys the queue holds");
  }
  if (found.kind() == records::Kind::kDelayed) return DescribeDelay(report);
  if (IsBehindKey(queue, found)) return report.set_state(admin::MessageReport::BEHIND_KEY);
  if (found.kind() != records::Kind::kRetrying) return DescribeWait(queue, report);
  DescribeRetry(queue, records::TimeOf(found.location), report);
}

void MessageReporter::DescribeRetry(const Queue& queue, Millis steady, admin::MessageReport& report) const {
  if (steady <= deps_.now.steady) return DescribeWait(queue, report);
  report.set_state(admin::MessageReport::RETRYING);
  report.set_until_ms(deps_.now.wall + (steady - deps_.now.steady));
}

}  // namespace waybill::core
