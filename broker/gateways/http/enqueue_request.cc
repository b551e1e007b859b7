#include "broker/gateways/http/enqueue_request.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "rpc/wire/names.h"
#include "rpc/wire/units.h"
#include "view/json_value.h"

namespace waybill::http {
namespace {

using view::JsonValue;
using Kind = JsonValue::Kind;
using Members = std::map<std::string, JsonValue>;

// .NET's serializers differ in letter case, so that is ignored. A member that is missing is null.
absl::StatusOr<Members> MembersOf(const JsonValue& object, const char* what,
                                  const std::vector<std::string>& names) {
  if (object.kind != Kind::kObject)
    return absl::InvalidArgumentError(
        absl::StrCat(what, " must be an object with ", absl::StrJoin(names, ", ")));
  Members members;
  for (const JsonValue& member : object.items) {
    const auto name = std::ranges::find_if(
        names, [&](const auto& one) { return absl::EqualsIgnoreCase(one, member.name); });
    if (name == names.end()) {
      return absl::InvalidArgumentError(absl::StrCat(what, " has the unknown field ",
                                                     wire::Quoted(member.name), "; it takes ",
                                                     absl::StrJoin(names, ", ")));
    }
    if (!members.emplace(*name, member).second)
      return absl::InvalidArgumentError(absl::StrCat(what, " has ", *name, " twice"));
  }
  return members;
}

absl::StatusOr<Members> Unwrap(std::string_view json) {
  const absl::StatusOr<JsonValue> body = JsonValue::Parse(json);
  if (!body.ok()) return body.status();
  absl::StatusOr<Members> outer = MembersOf(*body, "the body", {"Data"});
  if (!outer.ok()) return outer;
  const JsonValue& data = (*outer)["Data"];
  const absl::StatusOr<JsonValue> task = data.kind == Kind::kText ? JsonValue::Parse(data.text) : data;
  if (!task.ok())
    return absl::InvalidArgumentError(absl::StrCat("in the text of Data: ", task.status().message()));
  return MembersOf(*task, "Data", {"MessageType", "Data", "ExecuteAt", "IsBulk"});
}

// "/Date(1937729895402+0200)/", as .NET's older serializers write. The number is in UTC whatever the offset.
std::optional<absl::Time> ReadMicrosoftDate(absl::string_view text) {
  int64_t ms = 0;
  if (absl::ConsumePrefix(&text, "/Date(") && absl::ConsumeSuffix(&text, ")/") &&
      absl::SimpleAtoi(text.substr(0, text.find_first_of("+-", 1)), &ms))
    return absl::FromUnixMillis(ms);
  return std::nullopt;
}

absl::Status ReadTime(const JsonValue& value, std::optional<absl::Time>& time) {
  if (value.kind != Kind::kText && value.kind != Kind::kNull)
    return absl::InvalidArgumentError(
        "ExecuteAt must be null, or a text such as \"2031-05-28T12:18:15+02:00\"");
  time = ReadMicrosoftDate(value.text);
  if (time || absl::StripAsciiWhitespace(value.text).empty()) return absl::OkStatus();
  const absl::StatusOr<absl::Time> parsed = wire::ParseTime(value.text);
  if (!parsed.ok()) return absl::InvalidArgumentError(absl::StrCat("ExecuteAt: ", parsed.status().message()));
  time = *parsed;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<EnqueueRequest> EnqueueRequest::Parse(std::string_view json) {
  absl::StatusOr<Members> members = Unwrap(json);
  if (!members.ok()) return members.status();
  const JsonValue& type = (*members)["MessageType"];
  const JsonValue& data = (*members)["Data"];
  const JsonValue& bulk = (*members)["IsBulk"];
  if (type.kind != Kind::kText) return absl::InvalidArgumentError("Data needs a MessageType, as a text");
  const bool is_json = data.kind != Kind::kText && data.kind != Kind::kNull;
  EnqueueRequest task{
      .type = type.text, .data = is_json ? data.ToString() : data.text, .data_is_json = is_json};
  if (bulk.kind != Kind::kNull && !absl::SimpleAtob(bulk.text, &task.is_bulk))
    return absl::InvalidArgumentError("IsBulk must be true or false, not " + wire::Quoted(bulk.ToString()));
  if (absl::Status read = ReadTime((*members)["ExecuteAt"], task.execute_at); !read.ok()) return read;
  return task;
}

}  // namespace waybill::http
