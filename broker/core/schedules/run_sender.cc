#include "broker/core/schedules/run_sender.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "broker/core/common/authorizer.h"
#include "broker/core/common/digest.h"
#include "broker/core/common/origin_fields.h"
#include "broker/core/common/schedule_runs.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/schedule_headers.h"
#include "waybill/address.h"

namespace waybill::core {

std::string RunSender::SourceOf(const storage::Schedule& record) {
  if (!record.settings().from().empty()) return record.settings().from();
  return record.owner().empty() ? "schedule" : record.owner();
}

// A stream belongs to one application, as IdStreamOwners expects.
uint64_t RunSender::StreamOf(const storage::Schedule& record) const {
  return Digest({SourceOf(record), records::EncodeNumber(seed_)});
}

bool RunSender::HasSent(const storage::Schedule& record, const wire::Id& id) const {
  return id.node() == deps_.settings.node && id.stream() == StreamOf(record) && id.number() <= last_number_;
}

absl::Status RunSender::CheckRights(const storage::Schedule& record) const {
  const std::vector<Account>& accounts = deps_.settings.accounts;
  if (record.owner().empty() || accounts.empty()) return absl::OkStatus();
  const auto account = std::ranges::find(accounts, record.owner(), &Account::name);
  if (account == accounts.end())
    return absl::PermissionDeniedError("its account " + wire::Quoted(record.owner()) + " no longer exists");
  const Authorizer authorizer(*account);
  if (const std::string source = SourceOf(record); authorizer.NameFor(source) != source) {
    return absl::PermissionDeniedError(absl::StrCat("account \"", account->name, "\" may not send as ",
                                                    wire::Quoted(source), ": its `receive` leaves it out"));
  }
  return authorizer.CheckSend(wire::Message::default_instance(), record.settings().to());
}

absl::StatusOr<RequestEncoder::Request> RunSender::RequestOf(const admin::ScheduleSettings& settings) const {
  if (settings.method().empty() || settings.payload().empty())
    return RequestEncoder::Request{settings.payload() + settings.payload_bytes()};
  RequestEncoder* encoder = deps_.settings.request_encoder.get();
  if (encoder == nullptr)
    return absl::UnimplementedError("this broker encodes no JSON; give `payload_bytes`");
  const std::string service = settings.method().substr(0, settings.method().find('/'));
  if (const auto schema = deps_.catalog.SchemaFor(Address(settings.to()), service))
    return encoder->Encode(schema, settings.method(), settings.payload());
  if (absl::Status syntax = encoder->CheckJson(settings.payload()); !syntax.ok()) return syntax;
  return absl::UnavailableError(absl::StrCat("no instance has offered ", service,
                                             " yet, and its schema is needed to encode the payload"));
}

wire::Message RunSender::Compose(const storage::Schedule& record, RequestEncoder::Request request,
                                 Millis due_at) const {
  const admin::ScheduleSettings& settings = record.settings();
  wire::Message message;
  SetOrigin(message, deps_.settings, deps_.now.wall, SourceOf(record), wire::PERSISTENT);
  message.mutable_id()->set_stream(StreamOf(record));
  message.mutable_id()->set_number(last_number_ + 1);
  message.set_destination(settings.to());
  message.set_method(settings.method());
  message.set_payload(std::move(request.payload));
  message.set_key(settings.key().empty() ? request.key : settings.key());
  message.set_tenant(settings.tenant().empty() ? request.tenant : settings.tenant());
  // Several runs may wait at once, and a key keeps them apart and in order.
  if (message.key().empty() && (settings.overlap() == admin::ScheduleSettings::QUEUE ||
                                settings.catch_up() == admin::ScheduleSettings::ALL)) {
    message.set_key("schedule/" + settings.name());
  }
  message.mutable_continuation()->set_method(std::string(kRunEndedMethod));
  message.mutable_continuation()->set_key(settings.name());
  const auto add_header = [&](const std::string& name, const std::string& value) {
    wire::Header& header = *message.add_headers();
    header.set_name(name);
    header.set_value(value);
  };
  const std::map<std::string, std::string> sorted(settings.headers().begin(), settings.headers().end());
  for (const auto& [name, value] : sorted) add_header(name, value);
  add_header(wire::kScheduleNameHeader, settings.name());
  add_header(wire::kScheduleTimeHeader, wire::ScheduleTimeText(due_at));
  return message;
}

absl::Status RunSender::CheckReceiver(const storage::Schedule& record) const {
  const admin::Explanation explanation = deps_.router.Explain(Compose(record, {}, deps_.now.wall));
  for (const admin::Explanation::Destination& destination : explanation.destinations()) {
    if (destination.eligible() && destination.has_refusal())
      return absl::FailedPreconditionError(destination.refusal().message());
  }
  return absl::OkStatus();
}

absl::StatusOr<admin::ScheduleRun> RunSender::Send(const storage::Schedule& record, Millis due_at) {
  if (absl::Status allowed = CheckRights(record); !allowed.ok()) return allowed;
  absl::StatusOr<RequestEncoder::Request> request = RequestOf(record.settings());
  if (!request.ok()) return request.status();
  wire::Message message = Compose(record, *std::move(request), due_at);
  if (absl::Status valid = wire::CheckMessage(message, wire::PERSISTENT, deps_.settings.max_message_bytes);
      !valid.ok()) {
    return valid;
  }
  admin::ScheduleRun run;
  *run.mutable_id() = message.id();
  const absl::StatusOr<size_t> copies = deps_.router.Accept(std::move(message));
  if (!copies.ok()) return copies.status();
  ++last_number_;
  run.set_due_at_ms(due_at);
  run.set_sent_at_ms(deps_.now.wall);
  run.set_open_copies(static_cast<uint32_t>(*copies));
  return run;
}

}  // namespace waybill::core
