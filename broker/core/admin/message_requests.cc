#include "broker/core/admin/message_requests.h"

#include <algorithm>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "broker/core/admin/partition_scope.h"
#include "broker/core/queue/queue.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

bool AllFrom(const CallerFilter& callers, const MessageLocator::Found& copies) {
  return std::ranges::all_of(copies, [&](const records::FoundMessage& found) {
    return callers.Include(found.message.envelope().source());
  });
}

}  // namespace

absl::Status MessageRequests::Unknown(const wire::Id& id) const {
  return absl::NotFoundError(absl::StrCat("node \"", settings_.node, "\" knows no message ",
                                          wire::Quoted(wire::IdText(id)),
                                          "; if it ended, it has left the history"));
}

absl::Status MessageRequests::EndedOrLeft() {
  return absl::FailedPreconditionError("too late: the message has ended or left this node");
}

void MessageRequests::Trace(const wire::Id& id, const CallerFilter& callers,
                            const AdminResponder& responder) {
  locator_.Locate({id}, [this, id, callers, responder](MessageLocator::Found& copies) {
    if (copies.empty()) return responder.Fail(Unknown(id));
    if (!AllFrom(callers, copies)) return responder.Fail(OtherCallersMessage());
    admin::Response response;
    for (records::FoundMessage& found : copies)
      *response.add_messages() = reporter_.Report(found, /*with_payload=*/false);
    reply_writers_.AnswerTrace(std::move(response), responder);
  });
}

void MessageRequests::Peek(const admin::Selection& selection, const AdminResponder& responder) {
  locator_.Locate(
      {selection.id()},
      [this, queue = selection.application(), responder](MessageLocator::Found& copies) {
        admin::Response response;
        for (records::FoundMessage& found : copies) {
          const bool has_ended =
              found.place == records::Place::kHistory || found.kind() == records::Kind::kDead;
          if (!has_ended && IsQueueOf(found.queue(), queue))
            *response.add_messages() = reporter_.Report(found, /*with_payload=*/true);
        }
        responder.Answer(std::move(response));
      },
      /*with_payloads=*/true);
}

absl::Status MessageRequests::CancelCopies(const wire::Id& id, MessageLocator::Found& copies) {
  bool removed = false;
  bool running = false;
  bool dead = false;
  bool for_run = false;
  for (records::FoundMessage& found : copies) {
    dead |= found.kind() == records::Kind::kDead;
    if (!IsWaiting(found)) continue;
    const absl::StatusOr<Queue*> queue = locator_.QueueOf(found);
    if (!queue.ok()) return queue.status();
    for_run |= Queue::BelongsToRun(found);
    const Queue::Removal removal = (*queue)->Remove(found, admin::MessageReport::CANCELLED);
    removed |=
        removal == Queue::Removal::kRemoved || (*queue)->owner().CancelRunOf(found, "its call was cancelled");
    if (removal == Queue::Removal::kTaken && found.message.envelope().stores_replies())
      removed |= (*queue)->owner().CancelStream(found.message.position());
    running |= removal == Queue::Removal::kTaken && !(*queue)->id().leaves_node();
  }
  if (removed) return absl::OkStatus();
  if (for_run)
    return absl::FailedPreconditionError("a workflow's run depends on the message; cancel the run instead");
  if (running) return absl::FailedPreconditionError("too late: an instance holds the message");
  if (dead) return absl::FailedPreconditionError("the message is a dead letter; drop it instead");
  return copies.empty() ? Unknown(id) : EndedOrLeft();
}

void MessageRequests::Cancel(const wire::Id& id, const std::string& queue, const CallerFilter& callers,
                             const AdminResponder& responder) {
  locator_.Locate({id}, [this, id, queue, callers, responder](MessageLocator::Found& copies) {
    if (!AllFrom(callers, copies)) return responder.Fail(OtherCallersMessage());
    if (!queue.empty() && !copies.empty()) {
      std::erase_if(copies, [&](const records::FoundMessage& found) {
        if (found.place != records::Place::kHistory) return !IsQueueOf(found.queue(), queue);
        return QueueOfEnded(found.message) != queue;
      });
      if (copies.empty())
        return responder.Fail(
            absl::NotFoundError("the message has no copy in the queue " + wire::Quoted(queue)));
    }
    if (const absl::Status cancelled = CancelCopies(id, copies); !cancelled.ok())
      return responder.Fail(cancelled);
    admin::Response response;
    response.set_affected(1);
    responder.Answer(std::move(response));
  });
}

}  // namespace waybill::core
