#include "rpc/wire/admin_requests.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "google/protobuf/message.h"
#include "google/protobuf/unknown_field_set.h"
#include "rpc/wire/status.h"

namespace waybill::wire {
namespace {

bool HasSagaFilter(const admin::StateSelection& selection) {
  return !selection.phase().empty() || !selection.key_prefix().empty() ||
         selection.ending() != SagaEnd::NO_ENDING;
}

bool HasMisplacedFilter(const admin::Request& request) {
  return HasDeadLetterFilter(request.peek()) || HasDeadLetterFilter(request.purge()) ||
         HasDeadLetterFilter(request.cancel_copy()) || HasSagaFilter(request.drop_state()) ||
         request.list_states().ending() != SagaEnd::NO_ENDING || request.purge().has_id() ||
         request.purge().delayed() || request.retry_dead().delayed() || request.drop_dead().delayed();
}

// A broker that ignored these would take an answer's new state and sends for a plain reply.
bool ChangesEndpointProtocol(const admin::ApplicationSettings& settings) {
  const admin::EndpointOptions& options = settings.endpoint_options();
  return options.atomic() || options.format() != admin::EndpointOptions::PROTOBUF;
}

bool IsFiltered(const admin::Request& request) {
  return HasDeadLetterFilter(request.list_dead()) || HasDeadLetterFilter(request.retry_dead()) ||
         HasDeadLetterFilter(request.drop_dead()) || !request.find().correlation_id().empty() ||
         HasSagaFilter(request.list_states()) || request.peek().has_id() || HasMisplacedFilter(request);
}

bool HasUnknownFields(const google::protobuf::Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (!reflection.GetUnknownFields(message).empty()) return true;
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  return std::ranges::any_of(fields, [&](const google::protobuf::FieldDescriptor* field) {
    return field->message_type() != nullptr && !field->is_repeated() &&
           HasUnknownFields(reflection.GetMessage(message, field));
  });
}

}  // namespace

bool HasDeadLetterFilter(const admin::Selection& selection) {
  return selection.reason() != admin::MessageReport::NO_REASON || !selection.ids().empty() ||
         !selection.error().empty() || !selection.method().empty() || selection.since_ms() != 0 ||
         selection.until_ms() != 0 || !selection.group().empty();
}

void MakeStrictIfFiltered(admin::Request& request) {
  if (!IsFiltered(request) && !ChangesEndpointProtocol(request.add_application()) &&
      !ChangesEndpointProtocol(request.update_application().settings()))
    return;
  admin::Request strict;
  strict.set_node(request.node());
  *strict.mutable_strict() = std::move(request);
  request = std::move(strict);
}

absl::Status CheckConditions(const admin::Request& request) {
  if (request.has_strict() && HasUnknownFields(request.strict()))
    return absl::UnimplementedError(
        "this broker does not know all of the request; it may be an older release");
  if (!HasMisplacedFilter(Unwrapped(request))) return absl::OkStatus();
  return absl::InvalidArgumentError("the request has a filter that does not apply to its kind");
}

absl::Status AfterPartialChange(const absl::Status& error, uint64_t changed) {
  if (changed == 0) return error;
  const std::string text =
      absl::StrCat(error.message(), "; ", changed, " had been changed before this error");
  return With(absl::Status(error.code(), text), MAY_HAVE_RUN);
}

}  // namespace waybill::wire
