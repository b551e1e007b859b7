#include "view/dead_letters.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/ids.h"
#include "view/merge_patch.h"
#include "view/report.h"

namespace waybill::view {
namespace {

constexpr const char* kReplaceHint = ", so it cannot be patched; replace it whole";

absl::StatusOr<std::string> PatchedRawPayload(const std::string& payload, const std::string& text) {
  const absl::StatusOr<JsonValue> patch = JsonValue::Parse(text);
  if (!patch.ok()) return patch.status();
  absl::StatusOr<JsonValue> json = JsonValue::Parse(payload);
  if (!json.ok())
    return absl::InvalidArgumentError(absl::StrCat("the raw payload is not JSON", kReplaceHint));
  const std::string before = json->ToString();
  MergePatch(*patch, *json);
  std::string after = json->ToString();
  return after == before ? payload : after;
}

}  // namespace

JsonObject GroupJson(const admin::DeadLetterGroup& group) {
  JsonObject json;
  json.Text("id", group.id()).Text("application", group.application()).Text("method", group.method());
  json.Text("reason", ReasonName(group.reason())).Text("error", group.error()).Number("count", group.count());
  json.Time("first_at", group.first_at_ms()).Time("last_at", group.last_at_ms());
  json.Number("until_ms", group.last_at_ms()).Text("example", wire::IdText(group.example()));
  if (group.has_example_error()) json.Object("example_error", ErrorJson(group.example_error()));
  return json;
}

absl::StatusOr<admin::Response> EditDeadLetter(const Admin& admin, PayloadDecoder& decoder,
                                               const admin::MessageReport& letter, const std::string& text,
                                               EditMode mode) {
  const wire::Message& message = letter.message();
  if (message.carries_result())
    return absl::FailedPreconditionError("the letter carries a call's result, which cannot be edited");
  if (message.method().empty()) {
    absl::StatusOr<std::string> payload =
        mode == EditMode::kReplace ? text : PatchedRawPayload(message.payload(), text);
    if (!payload.ok()) return payload.status();
    return admin.EditDeadLetter(letter, *std::move(payload));
  }
  const absl::StatusOr<JsonValue> patch = JsonValue::Parse(text);
  if (!patch.ok()) return patch.status();
  const std::unique_ptr<google::protobuf::Message> request =
      decoder.NewRequest(Receiver::Of(letter), message.method());
  if (request == nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("the broker does not know the type that ", message.method(), " takes"));
  }
  if (mode == EditMode::kPatch && !request->ParsePartialFromString(message.payload()))
    return absl::InvalidArgumentError(
        absl::StrCat("the payload is not a ", request->GetTypeName(), kReplaceHint));
  if (const absl::Status merged = MergePatch(*patch, *request); !merged.ok()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the patch does not fit ", request->GetTypeName(), ": ", merged.message()));
  }
  return admin.EditDeadLetter(letter, *request);
}

}  // namespace waybill::view
