#include "connector/tables/batch_writer.h"

#include <vector>

#include "absl/strings/str_cat.h"

namespace waybill::connector {
namespace {

// A constraint or a trigger of the user's, or a value that the column cannot hold.
bool IsRowsFault(const absl::Status& error) {
  return absl::IsInvalidArgument(error) || absl::IsAlreadyExists(error);
}

absl::Status SettleFailedRow(Session& session, const InsertTarget& target, Message& message,
                             const absl::Status& error) {
  if (!IsRowsFault(error)) {
    message.SetDisposition(Disposition::kDeferred, error);
    return absl::OkStatus();
  }
  // A required column that the sink does not fill breaks a constraint too, but in every row.
  absl::Status insertable = session.RequireNoOtherMandatoryColumn(target.table, target.columns);
  if (insertable.ok()) {
    message.SetDisposition(Disposition::kRefused, absl::InvalidArgumentError(absl::StrCat(
                                                      "the database refuses it: ", error.message())));
  }
  return insertable;
}

absl::Status WriteOrSplit(Session& session, const InsertTarget& target, std::span<Message* const> messages,
                          InsertRows insert) {
  absl::Status status = session.TransactDurably([&] { return insert(messages); });
  if (status.ok()) {
    for (Message* message : messages) message->SetDisposition(Disposition::kDelivered);
  }
  if (!IsRowsFault(status) && !absl::IsUnknown(status)) return status;
  if (messages.size() == 1) return SettleFailedRow(session, target, *messages[0], status);
  const size_t half = messages.size() / 2;
  status = WriteOrSplit(session, target, messages.first(half), insert);
  return status.ok() ? WriteOrSplit(session, target, messages.subspan(half), insert) : status;
}

}  // namespace

absl::Status WriteBatch(Session& session, const InsertTarget& target, Batch& batch, InsertRows insert) {
  std::vector<Message*> messages;
  for (Message& message : batch) {
    if (message.pending() && message.payload.size() > target.max_message_bytes) {
      message.SetDisposition(Disposition::kRefused,
                             absl::InvalidArgumentError(
                                 absl::StrCat("it has ", message.payload.size(), " bytes, over the limit of ",
                                              target.max_message_bytes, " (database.max_message_size)")));
    }
    if (message.pending()) messages.push_back(&message);
  }
  return messages.empty() ? absl::OkStatus() : WriteOrSplit(session, target, messages, insert);
}

}  // namespace waybill::connector
