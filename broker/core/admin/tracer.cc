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
        HasMoved(id, found) ? Locate(id, then) : then(found);
      });
}

bool Tracer::HasMoved(const wire::Id& id, const Records& found) {
  return std::ranges::any_of(found, [&](const records::Record& record) {
    return records::KindOf(record.location) != Kind::kHistory &&
           queues_.HasMoved(record.location, std::ranges::find_if(record.messages, Is(id))->position());
  });
}

absl::Status Tracer::Unknown(const wire::Id& id) const {
  return absl::NotFoundError(absl::StrCat("node \"", commons_.settings.node, "\" knows no message ",
                                          wire::Quoted(wire::IdText(id)),
                                          "; if it ended, it has left the history"));
}

void Tracer::Trace(const wire::Id& id, const Callers& callers, const Asker& asker) {
  // Transient messages are looked at first: one that ends meanwhile is then in the history at worst twice.
  admin::Response in_memory;
  for (const auto& [queue, position] : queues_.TransientsOf(id)) {
    *in_memory.add_messages() = queues_.Report(*queue, *queue->Find(position));
  }
  Locate(id, [this, id, callers, asker, in_memory](Records& found) {
    admin::Response response = in_memory;
    for (records::Record& record : found) {
      for (storage::Stored& stored : record.messages) {
        if (Is(id)(stored)) *response.add_messages() = queues_.Report(record.location, std::move(stored));
      }
    }
    for (admin::MessageReport& report : *response.mutable_messages()) {
      if (!callers.Include(report.message().source())) return asker.Fail(AnothersMessage());
      report.mutable_message()->clear_payload();
    }
    response.messages().empty() ? asker.Fail(Unknown(id)) : asker.Answer(std::move(response));
  });
}

bool Tracer::IsFrom(const Callers& callers, const wire::Id& id, const Records& found) {
  const auto is_anothers = [&](const storage::Stored& stored) {
    return Is(id)(stored) && !callers.Include(stored.message().source());
  };
  for (const auto& [queue, position] : queues_.TransientsOf(id)) {
    if (is_anothers(queue->Find(position)->stored)) return false;
  }
  return std::ranges::none_of(found, [&](const records::Record& record) {
    return std::ranges::any_of(record.messages, is_anothers);
  });
}

absl::Status Tracer::Evict(const wire::Id& id, Records& found) {
  Queue::Evicted total;
  for (const auto& [queue, position] : queues_.TransientsOf(id))
    total += queue->Evict(position, admin::MessageReport::CANCELLED);
  bool dead = false;
  for (records::Record& record : found) {
    const Kind kind = records::KindOf(record.location);
    dead |= kind == Kind::kDead;
    if (!records::IsWaitingPlace(kind)) continue;
    const absl::StatusOr<Queue*> queue = queues_.OwnerOf(record.location);
    if (!queue.ok()) return queue.status();
    total += (*queue)->Evict(record, Is(id), admin::MessageReport::CANCELLED);
  }
  if (total.count > 0) return absl::OkStatus();
  if (total.moved > 0) return absl::AbortedError("the message has moved");
  if (total.taken > 0) return absl::FailedPreconditionError("too late: an instance holds the message");
  if (dead) return absl::FailedPreconditionError("the message is a dead letter; drop it instead");
  return found.empty() ? Unknown(id)
                       : absl::FailedPreconditionError("too late: the message has ended or left this node");
}

void Tracer::Cancel(const wire::Id& id, const Callers& callers,
                    const std::function<void(const absl::Status&)>& done) {
  Locate(id, [this, id, callers, done](Records& found) {
    if (!IsFrom(callers, id, found)) return done(AnothersMessage());
    const absl::Status evicted = Evict(id, found);
    absl::IsAborted(evicted) ? Cancel(id, callers, done) : done(evicted);
  });
}

void Tracer::OnDeadLetter(const admin::Selection& selection, DeadAction action, const Asker& asker) {
  Locate(selection.id(), [this, selection, action, asker](Records& found) {
    admin::Response response;
    for (records::Record& record : found) {
      if (records::KindOf(record.location) != Kind::kDead) continue;
      const absl::StatusOr<Queue*> owner = queues_.OwnerOf(record.location);
      if (!owner.ok()) return asker.Fail(owner.status());
      Queue& queue = **owner;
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
