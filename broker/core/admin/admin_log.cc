#include "broker/core/admin/admin_log.h"

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "broker/core/common/authorizer.h"
#include "broker/core/notice.h"
#include "google/protobuf/text_format.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

using LoggedField = google::protobuf::FieldDescriptor;

constexpr int kMaxLoggedItems = 20;
constexpr size_t kMaxLoggedTextBytes = 200;
constexpr size_t kMaxLoggedRequestBytes = 2000;
constexpr Millis kCancelLogInterval = 10'000;
constexpr int kMaxCancelLines = 100;

// A URL's user, path and query can be secrets.
std::string WithoutUrlSecrets(const std::string& text) {
  const size_t scheme = text.find("://");
  if (scheme == std::string::npos) return text;
  const size_t start = scheme + 3;
  const size_t end = std::min(text.size(), text.find_first_of("/?#", start));
  const std::string authority = text.substr(start, end - start);
  return absl::StrCat(text.substr(0, start), authority.substr(authority.rfind('@') + 1),
                      end < text.size() ? "/..." : "");
}

std::string LoggedMessage(const google::protobuf::Message& message);

// `index` is -1 for a singular field.
std::string LoggedValue(const google::protobuf::Message& message, const LoggedField& field, int index) {
  const google::protobuf::Reflection& values = *message.GetReflection();
  if (field.cpp_type() == LoggedField::CPPTYPE_MESSAGE) {
    return LoggedMessage(index < 0 ? values.GetMessage(message, &field)
                                   : values.GetRepeatedMessage(message, &field, index));
  }
  std::string text;
  if (field.cpp_type() != LoggedField::CPPTYPE_STRING) {
    google::protobuf::TextFormat::PrintFieldValueToString(message, &field, index, &text);
    return text;
  }
  text = index < 0 ? values.GetString(message, &field) : values.GetRepeatedString(message, &field, index);
  const bool may_be_secret = (field.type() == LoggedField::TYPE_BYTES && field.name() != "key") ||
                             field.name() == "payload" || field.name() == "value";
  if (may_be_secret) return absl::StrCat("(", text.size(), " bytes)");
  return absl::StrCat("\"", absl::CHexEscape(WithoutUrlSecrets(text).substr(0, kMaxLoggedTextBytes)), "\"");
}

std::string LoggedList(const google::protobuf::Message& message, const LoggedField& field) {
  const int size = message.GetReflection()->FieldSize(message, &field);
  std::vector<std::string> items;
  items.reserve(kMaxLoggedItems + 1);
  for (int i = 0; i < std::min(size, kMaxLoggedItems); ++i) items.push_back(LoggedValue(message, field, i));
  if (size > kMaxLoggedItems) items.push_back(absl::StrCat("and ", size - kMaxLoggedItems, " more"));
  return absl::StrCat("[", absl::StrJoin(items, ", "), "]");
}

// Without it, a resume would read as a pause, and the move of partition 0 would name none.
const LoggedField* FieldWithMeaningfulZero(const google::protobuf::Message& message) {
  const google::protobuf::Descriptor* type = message.GetDescriptor();
  const LoggedField* paused = type->FindFieldByName("paused");
  return paused != nullptr ? paused : type->FindFieldByName("partition");
}

std::string LoggedMessage(const google::protobuf::Message& message) {
  if (const auto* id = dynamic_cast<const wire::Id*>(&message)) return absl::CHexEscape(wire::IdText(*id));
  std::vector<const LoggedField*> fields;
  message.GetReflection()->ListFields(message, &fields);
  if (const LoggedField* field = FieldWithMeaningfulZero(message);
      field != nullptr && std::ranges::count(fields, field) == 0)
    fields.push_back(field);
  std::vector<std::string> members;
  for (const LoggedField* field : fields) {
    if (field->name() == "cursor" || field->name() == "old_payload_digest") continue;
    members.push_back(
        absl::StrCat(field->name(), ": ",
                     field->is_repeated() ? LoggedList(message, *field) : LoggedValue(message, *field, -1)));
  }
  return absl::StrCat("{", absl::StrJoin(members, ", "), "}");
}

// As in: pause {application: "Mail", paused: true}
std::string LoggedRequest(const admin::Request& request) {
  const LoggedField* kind = admin::Request::descriptor()->FindFieldByNumber(request.kind_case());
  if (kind == nullptr) return "a request that this release does not know";
  return absl::StrCat(kind->name(), " ", LoggedValue(request, *kind, -1).substr(0, kMaxLoggedRequestBytes));
}

std::string LoggedRequester(const wire::Requester& requester) {
  if (requester.application().empty())
    return absl::StrCat("an account that release 0.1 does not name, through node ",
                        wire::Quoted(requester.node()));
  return absl::StrCat(
      requester.account().empty() ? "no account" : "account " + wire::Quoted(requester.account()), " as ",
      wire::Quoted(requester.application() + "@" + requester.node()));
}

// Whether the response's `affected` says how much has changed.
bool CountsItsChanges(const admin::Request& request) {
  return request.has_purge() || request.has_retry_dead() || request.has_drop_dead() ||
         request.has_edit_dead() || request.has_change_sagas() || request.has_change_runs();
}

}  // namespace

AdminResponder AdminLog::Watch(const wire::Question& question, const AdminResponder& responder) {
  const admin::Request& request = wire::Unwrapped(question.request());
  const bool is_application_account = !question.callers().empty();
  if (IsReadOnly(request) || is_application_account || !request.backup().cursor().empty()) return responder;
  const std::string& node = question.request().node();
  const std::string line =
      absl::StrCat("admin: ", LoggedRequester(question.requester()), ": ", LoggedRequest(request),
                   node.empty() || node == settings_.node ? "" : " at node " + wire::Quoted(node));
  const bool is_bounded =
      question.requester().account().empty() && (request.has_cancel() || request.has_cancel_copy());
  return responder.WithObserver([this, line, is_bounded, may_stop = request.stop_at_concerns(),
                                 counts = CountsItsChanges(request)](const admin::Response& response) {
    if (may_stop && !response.concerns().empty()) return;
    if (is_bounded) return LogBounded(line);
    if (!counts) return effects_.Log(Severity::kInfo, line);
    if (response.affected() > 0)
      effects_.Log(Severity::kInfo, absl::StrCat(line, ": changed ", response.affected()));
  });
}

void AdminLog::LogBounded(std::string line) {
  if (now_.steady >= interval_end_) {
    interval_end_ = now_.steady + kCancelLogInterval;
    lines_in_interval_ = 0;
  }
  if (lines_in_interval_ == kMaxCancelLines) {
    ++left_out_;
    return;
  }
  if (++lines_in_interval_ == kMaxCancelLines)
    absl::StrAppend(&line, " (further cancels are only counted for now)");
  if (left_out_ > 0)
    absl::StrAppend(&line, " (after ", std::exchange(left_out_, 0), " cancels without a line)");
  effects_.Log(Severity::kInfo, std::move(line));
}

}  // namespace waybill::core
