#include "waybill/schedules.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "rpc/common/encoding.h"
#include "rpc/wire/names.h"
#include "rpc/wire/utf8.h"
#include "waybill/wire_id.h"

namespace waybill {
namespace {

admin::Request AddScheduleRequest(std::string_view name, const Address& to, std::string payload,
                                  const ScheduleOptions& options) {
  admin::Request request;
  admin::ScheduleSettings& settings = *request.mutable_add_schedule();
  settings.set_name(std::string(name));
  settings.set_to(to.ToString());
  settings.set_payload_bytes(std::move(payload));
  settings.set_cron(options.cron);
  settings.set_zone(options.zone);
  settings.set_every_ms(absl::ToInt64Milliseconds(options.every));
  settings.set_overlap(options.overlap);
  settings.set_catch_up(options.catch_up);
  settings.set_key(options.key);
  settings.set_tenant(options.tenant);
  settings.mutable_headers()->insert(options.headers.begin(), options.headers.end());
  settings.set_from(options.from);
  settings.set_overlap_limit_ms(absl::ToInt64Milliseconds(options.overlap_limit));
  return request;
}

admin::Request ChangeScheduleRequest(std::string_view name, admin::ScheduleChange::Action action) {
  admin::Request request;
  request.mutable_change_schedule()->set_name(std::string(name));
  request.mutable_change_schedule()->set_action(action);
  return request;
}

// The broker could not parse a request with bytes that are not UTF-8 in a field for text.
absl::Status CheckScheduleTexts(const admin::Request& request) {
  const admin::ScheduleSettings& added = request.add_schedule();
  absl::Status status = wire::CheckName(
      "schedule", added.name() + request.change_schedule().name() + request.list_schedules().name());
  for (const std::string* text :
       {&added.cron(), &added.zone(), &added.to(), &added.from(), &request.node()}) {
    if (!std::ranges::all_of(*text, absl::ascii_isascii))
      status.Update(absl::InvalidArgumentError(wire::Quoted(*text) + " is not ASCII"));
  }
  for (const auto& [name, value] : added.headers()) {
    if (wire::ValidUtf8(name) != name || wire::ValidUtf8(value) != value)
      status.Update(absl::InvalidArgumentError("the header " + wire::Quoted(name) + " is not UTF-8"));
  }
  return status;
}

}  // namespace

absl::StatusOr<admin::ScheduleStatus> Schedules::AskOne(admin::Request request) const {
  request.set_node(node_);
  if (absl::Status valid = CheckScheduleTexts(request); !valid.ok()) return valid;
  absl::StatusOr<admin::Response> response = admin_.Ask(std::move(request));
  if (!response.ok()) return response.status();
  if (response->schedules().empty()) return absl::InternalError("the broker's answer has no schedule");
  return std::move(*response->mutable_schedules(0));
}

absl::Status Schedules::Add(std::string_view name, const Address& to, std::string payload,
                            const ScheduleOptions& options) const {
  return AskOne(AddScheduleRequest(name, to, std::move(payload), options)).status();
}

absl::Status Schedules::AddCall(std::string_view name, const Address& to, std::string_view method,
                                const google::protobuf::Message& request,
                                const ScheduleOptions& options) const {
  absl::StatusOr<std::string> payload = internal::EncodePayload(request);
  if (!payload.ok()) return payload.status();
  admin::Request add = AddScheduleRequest(name, to, *std::move(payload), options);
  add.mutable_add_schedule()->set_method(std::string(method));
  return AskOne(std::move(add)).status();
}

absl::Status Schedules::Remove(std::string_view name) const {
  return AskOne(ChangeScheduleRequest(name, admin::ScheduleChange::REMOVE)).status();
}

absl::Status Schedules::Pause(std::string_view name) const {
  return AskOne(ChangeScheduleRequest(name, admin::ScheduleChange::PAUSE)).status();
}

absl::Status Schedules::Resume(std::string_view name) const {
  return AskOne(ChangeScheduleRequest(name, admin::ScheduleChange::RESUME)).status();
}

absl::StatusOr<MessageId> Schedules::Run(std::string_view name, bool force) const {
  admin::Request request = ChangeScheduleRequest(name, admin::ScheduleChange::RUN);
  request.mutable_change_schedule()->set_force(force);
  const absl::StatusOr<admin::ScheduleStatus> status = AskOne(std::move(request));
  if (!status.ok()) return status.status();
  if (status->runs().empty()) return absl::InternalError("the broker's answer has no run");
  return FromWire(status->runs(0).id());
}

absl::StatusOr<admin::ScheduleStatus> Schedules::Get(std::string_view name) const {
  admin::Request request;
  request.mutable_list_schedules()->set_name(std::string(name));
  return AskOne(std::move(request));
}

absl::StatusOr<std::vector<admin::ScheduleStatus>> Schedules::List() const {
  constexpr uint32_t kPage = 1000;
  admin::Request request;
  request.set_node(node_);
  request.mutable_list_schedules()->set_limit(kPage);
  std::vector<admin::ScheduleStatus> all;
  do {
    absl::StatusOr<admin::Response> page = admin_.Ask(request);
    if (!page.ok()) return page.status();
    for (admin::ScheduleStatus& status : *page->mutable_schedules()) all.push_back(std::move(status));
    request.mutable_list_schedules()->set_cursor(page->cursor());
  } while (!request.list_schedules().cursor().empty());
  return all;
}

absl::StatusOr<std::vector<absl::Time>> Schedules::Next(std::string_view name, int count,
                                                        std::optional<absl::Time> after) const {
  if (count < 1) return absl::InvalidArgumentError("ask for at least one time");
  admin::Request request;
  admin::ScheduleSelection& selection = *request.mutable_list_schedules();
  selection.set_name(std::string(name));
  selection.set_next_count(count);
  if (after) selection.set_next_after_ms(absl::ToUnixMillis(*after));
  const absl::StatusOr<admin::ScheduleStatus> status = AskOne(std::move(request));
  if (!status.ok()) return status.status();
  std::vector<absl::Time> times;
  for (const int64_t time : status->next_at_ms()) times.push_back(absl::FromUnixMillis(time));
  return times;
}

}  // namespace waybill
