#include "broker/core/admin/queues.h"

#include <algorithm>
#include <utility>

#include "broker/core/calls/aftermath.h"

namespace waybill::core {

using records::Kind;
using State = admin::MessageReport;

Queue* Queues::Find(std::string_view name) {
  if (Transit* transit = transits_.Find(name)) return &transit->queue();
  Application* application = directory_.Find(name);
  return application == nullptr ? nullptr : &application->queue();
}

absl::StatusOr<Queue*> Queues::Get(std::string_view name) {
  if (Queue* queue = Find(name)) return queue;
  if (Transit::IsName(name))
    return absl::NotFoundError("nothing waits on this node for " + wire::Quoted(name));
  return directory_.Get(name).status();
}

absl::StatusOr<Queue*> Queues::OwnerOf(std::string_view location) {
  if (Queue* queue = Find(records::QueueOf(location))) return queue;
  return absl::DataLossError("the store is damaged: no queue has the record " + wire::Quoted(location));
}

bool Queues::HasMoved(const std::string& location, uint64_t position) {
  const Queue* queue = Find(records::QueueOf(location));
  return queue == nullptr ? commons_.effects.Changed(location) : queue->HasMoved(location, position);
}

std::vector<Queue*> Queues::All() {
  std::vector<Queue*> queues;
  for (auto& [name, application] : directory_.all()) queues.push_back(&application.queue());
  for (auto& [name, transit] : transits_.all()) queues.push_back(&transit.queue());
  std::ranges::sort(queues, {}, &Queue::name);
  return queues;
}

std::vector<std::pair<Queue*, uint64_t>> Queues::TransientsOf(const wire::Id& id) {
  std::vector<std::pair<Queue*, uint64_t>> places;
  for (auto place = commons_.transients.lower_bound({id.stream(), id.number(), {}, 0});
       place != commons_.transients.end(); ++place) {
    const auto& [stream, number, name, position] = *place;
    if (stream != id.stream() || number != id.number()) break;
    Queue* queue = Find(name);
    if (queue->Find(position)->message().id().node() == id.node()) places.emplace_back(queue, position);
  }
  return places;
}

admin::MessageReport Queues::Report(const std::string& location, storage::Stored stored) {
  const Kind kind = records::KindOf(location);
  if (kind == Kind::kHistory) {
    const std::string queue = stored.queue().empty() ? stored.message().destination() : stored.queue();
    return ReportOf(std::move(stored), queue, commons_.settings.node);
  }
  const Queue* queue = Find(records::QueueOf(location));
  const Entry* entry = queue == nullptr ? nullptr : queue->Find(stored.position());
  if (entry != nullptr) return Report(*queue, *entry);

  const bool behind_key = queue != nullptr && queue->IsBehindKey(stored);
  admin::MessageReport report =
      ReportOf(std::move(stored), records::QueueOf(location), commons_.settings.node);
  if (kind == Kind::kDead) {
    report.set_state(State::DEAD);
  } else if (kind == Kind::kShipped) {
    report.set_state(network_.links().FindUp(report.next_node()) != nullptr ? State::IN_TRANSIT
                                                                            : State::LINK_DOWN);
  } else if (kind == Kind::kDelayed) {
    report.set_state(State::DELAYED);
    report.set_until_ms(report.message().due_at_ms());
  } else if (behind_key) {
    report.set_state(State::BEHIND_KEY);
  } else if (queue != nullptr && kind == Kind::kRetrying) {
    records::KeyReader key(location);
    key.Name();
    SetRetrying(*queue, static_cast<Millis>(key.Number()), report);
  } else if (queue != nullptr) {
    SetWaiting(*queue, report);
  }
  return report;
}

admin::MessageReport Queues::Report(const Queue& queue, const Entry& entry) {
  admin::MessageReport report = ReportOf(entry.stored, queue.name(), commons_.settings.node);
  SetState(queue, entry, report);
  return report;
}

void Queues::SetState(const Queue& queue, const Entry& entry, admin::MessageReport& report) {
  switch (entry.state) {
    case Entry::State::kReady:
      return SetWaiting(queue, report);
    case Entry::State::kTaken:
      return report.set_state(State::RUNNING);
    case Entry::State::kBehindKey:
    case Entry::State::kStalled:
      return report.set_state(State::BEHIND_KEY);
    case Entry::State::kResting:
      return SetRetrying(queue, entry.wake, report);
    case Entry::State::kDelayed:
      report.set_until_ms(entry.message().due_at_ms());
      return report.set_state(State::DELAYED);
  }
}

void Queues::SetRetrying(const Queue& queue, Millis steady, admin::MessageReport& report) {
  if (steady <= commons_.now.steady) return SetWaiting(queue, report);
  report.set_state(State::RETRYING);
  report.set_until_ms(commons_.now.wall + (steady - commons_.now.steady));
}

void Queues::SetWaiting(const Queue& queue, admin::MessageReport& report) {
  if (queue.record().paused()) return report.set_state(State::PAUSED);
  if (const Transit* transit = transits_.Find(queue.name())) {
    report.set_next_node(transit->NextHop());
    if (report.next_node().empty()) return report.set_state(State::NO_PATH);
    return report.set_state(network_.links().FindUp(report.next_node()) != nullptr ? State::QUEUED
                                                                                   : State::LINK_DOWN);
  }
  const bool served = directory_.Find(queue.name())->instances().AnyActive() != nullptr;
  report.set_state(served ? State::QUEUED : State::NO_INSTANCE);
}

}  // namespace waybill::core
