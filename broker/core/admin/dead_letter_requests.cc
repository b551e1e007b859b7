#include "broker/core/admin/dead_letter_requests.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/admin/dead_letter_groups.h"
#include "broker/core/admin/partition_scope.h"
#include "broker/core/common/digest.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "waybill/wire_id.h"

namespace waybill::core {
namespace {

// Their payloads are in memory together.
constexpr size_t kIdsPerPage = 16;

// How far a request has come through its ids.
struct IdCursor {
  static absl::StatusOr<IdCursor> Decode(std::string_view cursor, size_t ids) {
    if (cursor.empty()) return IdCursor{};
    if (cursor.size() != sizeof(uint64_t) + 1 || records::NumberAt(cursor) >= ids)
      return absl::InvalidArgumentError("the cursor does not belong to this request");
    return IdCursor{.next = records::NumberAt(cursor), .found_any = cursor.back() != 0};
  }
  std::string Encode() const { return records::EncodeNumber(next) + static_cast<char>(found_any); }

  size_t next = 0;
  bool found_any = false;
};

// Keeps the reports of as many of the first `ids` as fit into one response, and returns the number of those
// ids, which is at least one.
size_t KeepReportsThatFit(const std::vector<wire::Id>& ids, admin::Response& response) {
  std::set<MessageId> left_out;
  size_t bytes = 0;
  for (const wire::Id& id : ids) {
    const MessageId wanted = FromWire(id);
    if (bytes >= kMaxResponseBytes) left_out.insert(wanted);
    for (const admin::MessageReport& report : response.messages()) {
      if (FromWire(report.message().id()) == wanted) bytes += report.ByteSizeLong();
    }
  }
  google::protobuf::RepeatedPtrField<admin::MessageReport> reports;
  reports.Swap(response.mutable_messages());
  for (admin::MessageReport& report : reports) {
    if (!left_out.contains(FromWire(report.message().id()))) *response.add_messages() = std::move(report);
  }
  return ids.size() - left_out.size();
}

absl::Status NoDeadLetter(const std::vector<wire::Id>& ids) {
  if (ids.size() > 1)
    return absl::NotFoundError(
        absl::StrCat("no dead letter that the request selects has one of its ", ids.size(), " ids"));
  return absl::NotFoundError("no dead letter " + wire::Quoted(wire::IdText(ids.front())));
}

absl::StatusOr<records::FoundMessage*> OnlyDeadCopy(MessageLocator::Found& copies,
                                                    const admin::DeadLetterEdit& edit) {
  std::erase_if(copies, [&](const records::FoundMessage& found) {
    return found.kind() != records::Kind::kDead ||
           (!edit.application().empty() && !IsQueueOf(found.queue(), edit.application()));
  });
  if (copies.empty()) return NoDeadLetter({edit.id()});
  if (copies.size() == 1) return &copies.front();
  std::vector<std::string> queues;
  for (const records::FoundMessage& found : copies) queues.emplace_back(found.queue());
  return absl::InvalidArgumentError(
      absl::StrCat("the message is a dead letter of ", absl::StrJoin(queues, " and "), "; name one of them"));
}

}  // namespace

absl::Status DeadLetterRequests::Ask(const admin::Selection& selection, DeadLetterAction action,
                                     const AdminResponder& responder) {
  const absl::StatusOr<DeadLetterFilter> filter = DeadLetterFilter::For(selection, action);
  if (!filter.ok()) return filter.status();
  if (!filter->ids().empty()) return AskByIds(*filter, selection.cursor(), action, responder);
  return deps_.scanner.OnDeadLetters(selection, *filter, action, responder);
}

absl::Status DeadLetterRequests::AskByIds(const DeadLetterFilter& filter, const std::string& cursor,
                                          DeadLetterAction action, const AdminResponder& responder) {
  const absl::StatusOr<IdCursor> from = IdCursor::Decode(cursor, filter.ids().size());
  if (!from.ok()) return from.status();
  const size_t end = std::min(filter.ids().size(), from->next + kIdsPerPage);
  const std::vector<wire::Id> ids(filter.ids().begin() + static_cast<std::ptrdiff_t>(from->next),
                                  filter.ids().begin() + static_cast<std::ptrdiff_t>(end));
  const auto act = [this, filter, action, responder, ids, first = from->next,
                    found_before = from->found_any](MessageLocator::Found& copies) {
    absl::StatusOr<admin::Response> response = ActOn(copies, filter, action);
    if (!response.ok()) return responder.Fail(response.status(), wire::MAY_HAVE_RUN);
    const size_t done = first + KeepReportsThatFit(ids, *response);
    const IdCursor next{.next = done,
                        .found_any = found_before || response->affected() > 0 ||
                                     !response->messages().empty() || !response->groups().empty()};
    if (done < filter.ids().size()) {
      response->set_cursor(next.Encode());
    } else if (!next.found_any) {
      return responder.Fail(NoDeadLetter(filter.ids()));
    }
    responder.Answer(*std::move(response));
  };
  deps_.locator.Locate(ids, act, /*with_payloads=*/true);
  return absl::OkStatus();
}

absl::StatusOr<admin::Response> DeadLetterRequests::ActOn(MessageLocator::Found& copies,
                                                          const DeadLetterFilter& filter,
                                                          DeadLetterAction action) const {
  admin::Response response;
  GroupCounter groups(response);
  for (records::FoundMessage& found : copies) {
    if (found.kind() != records::Kind::kDead || !filter.Selects(found)) continue;
    const absl::StatusOr<Queue*> queue = deps_.locator.QueueOf(found);
    if (!queue.ok()) return queue.status();
    if (action == DeadLetterAction::kList) {
      *response.add_messages() = deps_.reporter.Report(found, /*with_payload=*/true);
    } else if (action == DeadLetterAction::kSummarize) {
      groups.Add(found);
    } else if (Apply(action, **queue, found)) {
      response.set_affected(response.affected() + 1);
    }
  }
  return response;
}

absl::Status DeadLetterRequests::Edit(const admin::DeadLetterEdit& edit, const std::string& account,
                                      const AdminResponder& responder) {
  if (!edit.has_id()) return absl::InvalidArgumentError("name the dead letter to edit");
  if (edit.key().size() > wire::kMaxKeyBytes)
    return absl::InvalidArgumentError(absl::StrCat("a key has at most ", wire::kMaxKeyBytes, " bytes"));
  if (absl::Status fits = wire::CheckPayloadSize(edit.payload().size(), deps_.settings.max_message_bytes);
      !fits.ok())
    return fits;
  const auto act = [this, edit, account, responder](MessageLocator::Found& copies) {
    const absl::StatusOr<records::FoundMessage*> letter = OnlyDeadCopy(copies, edit);
    if (!letter.ok()) return responder.Fail(letter.status());
    absl::StatusOr<admin::Response> response = EditLetter(**letter, edit, account);
    response.ok() ? responder.Answer(*std::move(response)) : responder.Fail(response.status());
  };
  deps_.locator.Locate({edit.id()}, act, /*with_payloads=*/true);
  return absl::OkStatus();
}

absl::StatusOr<admin::Response> DeadLetterRequests::EditLetter(records::FoundMessage& letter,
                                                               const admin::DeadLetterEdit& edit,
                                                               const std::string& account) const {
  const absl::StatusOr<Queue*> queue = deps_.locator.QueueOf(letter);
  if (!queue.ok()) return queue.status();
  if (letter.message.lost) return absl::DataLossError("the broker's store has lost the message");
  admin::Response response;
  admin::MessageReport& report = *response.add_messages() =
      deps_.reporter.Report(letter, /*with_payload=*/true);
  wire::Message& message = *report.mutable_message();
  if (message.carries_result())
    return absl::FailedPreconditionError("the letter carries a call's result, which cannot be edited");
  if (message.payload() == edit.payload() && (!edit.has_key() || edit.key() == message.key()))
    return response;
  if (edit.has_old_payload_digest() && edit.old_payload_digest() != Digest({message.payload()}))
    return absl::AbortedError("somebody else has just edited the dead letter; look at it again");
  if (!deps_.disk.AllowsGrowth(message.ByteSizeLong() - message.payload().size() + edit.payload().size()))
    return absl::ResourceExhaustedError("the disk is too full to edit a dead letter");
  message.set_payload(edit.payload());
  if (edit.has_key()) message.set_key(edit.key());
  message.mutable_edit()->set_at_ms(deps_.now.wall);
  message.mutable_edit()->set_account(account);
  if (!(*queue)->ReplaceDeadLetter(letter, records::EncodedMessage(wire::Message(message))))
    return NoDeadLetter({edit.id()});
  response.set_affected(1);
  return response;
}

}  // namespace waybill::core
