#include "broker/core/admin/tracer.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

using records::Kind;

auto Is(const wire::Id& id) {
  return [&id](const storage::Stored& stored) { return wire::SameId(stored.message().id(), id); };
}

}  // namespace

void Tracer::Locate(const wire::Id& id, std::function<void(Records&)> then) {
  commons_.effects.ReadThen(
      lifetime(), [id](const store::Reader& reader) { return records::Locate(reader, id); },
      [this, id, then = std::move(then)](Records& found) {
        const bool moved = std::ranges::any_of(
            found, [&](const records::Record& record) { return commons_.effects.Changed(record.location); });
        moved ? Locate(id, then) : then(found);
      });
}

std::vector<std::pair<Queue*, uint64_t>> Tracer::TransientsOf(const wire::Id& id) {
  std::vector<std::pair<Queue*, uint64_t>> places;
  for (auto place = commons_.transients.lower_bound({id.stream(), id.number(), {}, 0});
       place != commons_.transients.end(); ++place) {
    const auto& [stream, number, name, position] = *place;
    if (stream != id.stream() || number != id.number()) break;
    Queue* queue = queues_.Find(name);
    if (queue->Find(position)->message().id().node() == id.node()) places.emplace_back(queue, position);
  }
  return places;
}

absl::Status Tracer::Unknown(const wire::Id& id) const {
  return absl::NotFoundError(absl::StrCat("node \"", commons_.settings.node, "\" knows no message ",
                                          wire::Quoted(wire::IdText(id)),
                                          "; if it ended, it has left the history"));
}

void Tracer::Trace(const wire::Id& id, const Asker& asker) {
  // Transient messages are looked at first: one that ends meanwhile is then in the history at worst twice.
  admin::Response in_memory;
  for (const auto& [queue, position] : TransientsOf(id)) {
    *in_memory.add_messages() = queues_.Report(*queue, *queue->Find(position));
  }
  Locate(id, [this, id, asker, in_memory](Records& found) {
    admin::Response response = in_memory;
    for (records::Record& record : found) {
      for (storage::Stored& stored : record.messages) {
        if (Is(id)(stored)) *response.add_messages() = queues_.Report(record.location, std::move(stored));
      }
    }
    for (admin::MessageReport& report : *response.mutable_messages())
      report.mutable_message()->clear_payload();
    response.messages().empty() ? asker.Fail(Unknown(id)) : asker.Answer(std::move(response));
  });
}

void Tracer::Cancel(const wire::Id& id, const std::function<void(const absl::Status&)>& done) {
  Locate(id, [this, id, done](Records& found) {
    Queue::Evicted total;
    for (const auto& [queue, position] : TransientsOf(id))
      total += queue->Evict(position, admin::MessageReport::CANCELLED);
    bool dead = false;
    for (records::Record& record : found) {
      const Kind kind = records::KindOf(record.location);
      dead |= kind == Kind::kDead;
      if (kind == Kind::kDead || kind == Kind::kHistory) continue;
      total += queues_.Find(records::QueueOf(record.location))
                   ->Evict(record, Is(id), admin::MessageReport::CANCELLED);
    }
    if (total.count > 0) return done(absl::OkStatus());
    if (total.moved > 0) return Cancel(id, done);
    if (total.taken > 0)
      return done(absl::FailedPreconditionError("too late: an instance holds the message"));
    if (dead) return done(absl::FailedPreconditionError("the message is a dead letter; drop it instead"));
    done(found.empty() ? Unknown(id)
                       : absl::FailedPreconditionError("too late: the message has ended or left this node"));
  });
}

void Tracer::OnDeadLetter(const admin::Selection& selection, DeadAction action, const Asker& asker) {
  Locate(selection.id(), [this, selection, action, asker](Records& found) {
    admin::Response response;
    for (records::Record& record : found) {
      if (records::KindOf(record.location) != Kind::kDead) continue;
      Queue& queue = *queues_.Find(records::QueueOf(record.location));
      if (!selection.application().empty() && selection.application() != queue.name()) continue;
      if (action == DeadAction::kList) {
        *response.add_messages() = queues_.Report(record.location, std::move(record.messages[0]));
        continue;
      }
      if (action == DeadAction::kRetry) queue.Revive(record);
      if (action == DeadAction::kDrop) queue.Evict(record, Is(selection.id()), admin::MessageReport::DROPPED);
      response.set_affected(response.affected() + 1);
    }
    if (response.affected() > 0 || !response.messages().empty()) return asker.Answer(std::move(response));
    asker.Fail(
        absl::NotFoundError(absl::StrCat("no dead letter ", wire::Quoted(wire::IdText(selection.id())))));
  });
}

}  // namespace waybill::core
