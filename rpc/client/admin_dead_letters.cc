// The methods of Admin that are about dead letters.

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "rpc/common/encoding.h"
#include "rpc/wire/digest.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "waybill/admin.h"

namespace waybill {
namespace {

absl::StatusOr<uint64_t> AffectedIn(const absl::StatusOr<admin::Response>& response) {
  if (!response.ok()) return response.status();
  return response->affected();
}

admin::Request EditRequest(const admin::MessageReport& letter, std::string payload) {
  admin::Request request;
  request.set_node(letter.node());
  admin::DeadLetterEdit& edit = *request.mutable_edit_dead();
  *edit.mutable_id() = letter.message().id();
  edit.set_application(letter.application());
  edit.set_payload(std::move(payload));
  edit.set_old_payload_digest(wire::Digest({letter.message().payload()}));
  return request;
}

// A program that lacks the method's definition cannot tell, and is trusted.
absl::Status CheckIsRequestOf(const std::string& method, const google::protobuf::Descriptor& type) {
  std::string wanted(type.full_name());
  if (method.starts_with(wire::kEventMethodPrefix)) {
    wanted = method.substr(wire::kEventMethodPrefix.size());
  } else if (const auto* known =
                 type.file()->pool()->FindMethodByName(absl::StrReplaceAll(method, {{"/", "."}}))) {
    wanted = known->input_type()->full_name();
  }
  if (wanted == type.full_name()) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(method, " takes a ", wanted, ", not a ", type.full_name()));
}

}  // namespace

admin::Selection SelectionOf(const admin::DeadLetterGroup& group) {
  admin::Selection selection;
  selection.set_application(group.application());
  // The broker refuses this in place of an id, where no id at all would select every letter.
  selection.set_group(group.id().empty() ? "(other errors)" : group.id());
  selection.set_until_ms(group.last_at_ms());
  return selection;
}

absl::StatusOr<std::vector<admin::DeadLetterGroup>> Admin::SummarizeDeadLetters(admin::Selection selection,
                                                                                std::string node) const {
  admin::Request request;
  request.set_node(std::move(node));
  *request.mutable_summarize_dead() = std::move(selection);
  const absl::StatusOr<admin::Response> response = AskAll(std::move(request));
  if (!response.ok()) return response.status();
  return std::vector<admin::DeadLetterGroup>(response->groups().begin(), response->groups().end());
}

absl::StatusOr<uint64_t> Admin::RetryDeadLetters(admin::Selection selection, std::string node) const {
  admin::Request request;
  request.set_node(std::move(node));
  *request.mutable_retry_dead() = std::move(selection);
  return AffectedIn(AskAll(std::move(request)));
}

absl::StatusOr<uint64_t> Admin::DropDeadLetters(admin::Selection selection, std::string node) const {
  admin::Request request;
  request.set_node(std::move(node));
  *request.mutable_drop_dead() = std::move(selection);
  return AffectedIn(AskAll(std::move(request)));
}

absl::StatusOr<admin::MessageReport> Admin::GetDeadLetter(const MessageId& id, std::string application,
                                                          std::string node) const {
  admin::Request request;
  request.set_node(std::move(node));
  request.mutable_list_dead()->set_application(std::move(application));
  *request.mutable_list_dead()->mutable_id() = ToWire(id);
  absl::StatusOr<admin::Response> response = Ask(std::move(request));
  if (!response.ok()) return response.status();
  if (response->messages_size() == 1) return std::move(*response->mutable_messages(0));
  std::vector<std::string> queues;
  for (const admin::MessageReport& report : response->messages()) queues.push_back(report.application());
  std::ranges::sort(queues);
  return absl::InvalidArgumentError(
      absl::StrCat("the message is a dead letter of ", absl::StrJoin(queues, " and "), "; name one of them"));
}

absl::StatusOr<admin::Response> Admin::EditDeadLetter(const admin::MessageReport& letter,
                                                      std::string payload) const {
  return Ask(EditRequest(letter, std::move(payload)));
}

absl::StatusOr<admin::Response> Admin::EditDeadLetter(const admin::MessageReport& letter,
                                                      const google::protobuf::Message& request) const {
  const wire::Message& message = letter.message();
  if (absl::Status fits = CheckIsRequestOf(message.method(), *request.GetDescriptor()); !fits.ok())
    return fits;
  absl::StatusOr<std::string> payload = internal::EncodePayload(request);
  if (!payload.ok()) return payload.status();
  const std::unique_ptr<google::protobuf::Message> old(request.New());
  const bool was_readable = old->ParsePartialFromString(message.payload());
  // The sender may have encoded the same request in another way.
  if (was_readable && internal::EncodePartial(*old).value_or("") == *payload) payload = message.payload();
  admin::Request edit = EditRequest(letter, *std::move(payload));
  if (message.key() == (was_readable ? internal::KeyFieldOf(*old) : ""))
    edit.mutable_edit_dead()->set_key(internal::KeyFieldOf(request));
  return Ask(std::move(edit));
}

}  // namespace waybill
