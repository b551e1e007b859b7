// The route that changes the runs of workflows.

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/http/routes.h"
#include "rpc/wire/names.h"
#include "view/run_changes.h"
#include "view/text.h"

namespace waybill::http {
namespace {

absl::Status ReadRunChangeText(const std::string& name, const std::string& text,
                               view::RunChangeRequest& request) {
  // An empty condition must not select more than was meant.
  if (text.empty() && name != "reason") return absl::InvalidArgumentError(name + " is empty");
  if (name == "method") request.method = text;
  if (name == "prefix") request.key_prefix = text;
  if (name == "signal") request.change.set_signal(text);
  if (name == "reason") request.change.set_reason(text);
  if (name == "request_id") request.change.set_request_id(text);
  if (wire::RunChange::Action action{};
      name == "action" && wire::RunChange::Action_Parse(absl::AsciiStrToUpper(text), &action))
    request.change.set_action(action);
  if (name == "run") {
    const absl::StatusOr<uint64_t> run = view::ParseRunId(text);
    if (!run.ok()) return run.status();
    request.run = *run;
  } else if (name == "state") {
    absl::StatusOr<view::RunStates> states = view::ParseRunStates(text);
    if (!states.ok()) return states.status();
    request.states = *std::move(states);
  }
  return absl::OkStatus();
}

absl::Status ReadRunChangeMember(const view::JsonValue& member, view::RunChangeRequest& request) {
  static const std::vector<std::string> known{"action", "keys",    "keys_base64", "prefix",
                                              "state",  "all",     "method",      "run",
                                              "signal", "payload", "reason",      "request_id"};
  const std::string& name = member.name;
  if (std::ranges::count(known, name) == 0)
    return absl::InvalidArgumentError(
        absl::StrCat("unknown member ", wire::Quoted(name), view::NameHint(name, known)));
  if (name.starts_with("keys")) {
    if (absl::Status read = ReadKeyList(member, request.keys); !read.ok()) return read;
    return member.items.empty() ? absl::InvalidArgumentError("the list of keys is empty") : absl::OkStatus();
  }
  if (name == "payload") {
    request.payload = member;
    return absl::OkStatus();
  }
  if (name == "all") {
    request.all = member.text == "true";
    return member.kind == view::JsonValue::Kind::kFlag
               ? absl::OkStatus()
               : absl::InvalidArgumentError("all must be true or false");
  }
  if (member.kind != view::JsonValue::Kind::kText)
    return absl::InvalidArgumentError(name + " must be a string");
  return ReadRunChangeText(name, member.text, request);
}

absl::StatusOr<view::RunChangeRequest> ReadRunChange(const std::string& body) {
  const absl::StatusOr<view::JsonValue> json = view::JsonValue::Parse(body);
  if (!json.ok()) return json.status();
  if (json->kind != view::JsonValue::Kind::kObject)
    return absl::InvalidArgumentError("the body must be an object");
  view::RunChangeRequest request;
  for (const view::JsonValue& member : json->items) {
    if (absl::Status read = ReadRunChangeMember(member, request); !read.ok()) return read;
  }
  if (request.change.action() == wire::RunChange::NO_ACTION)
    return absl::InvalidArgumentError("action must be signal, cancel, resume or terminate");
  const bool is_signal = request.change.action() == wire::RunChange::SIGNAL;
  if (is_signal && request.change.signal().empty()) return absl::InvalidArgumentError("name the signal");
  if (!is_signal && (json->Find("signal") != nullptr || json->Find("payload") != nullptr))
    return absl::InvalidArgumentError("a signal and its payload go only with the action signal");
  return request;
}

}  // namespace

absl::Status ChangeRuns(RequestContext& context) {
  if (absl::Status allowed = CheckIsAdmin(context); !allowed.ok()) return allowed;
  const absl::StatusOr<std::string> node = NodeOfRuns(context);
  if (!node.ok()) return node.status();
  absl::StatusOr<view::RunChangeRequest> request = ReadRunChange(context.request.body);
  if (!request.ok()) return request.status();
  request->change.set_application(std::string(Address(context.subject).application()));
  request->node = *node;
  return ContinueForNode(
      context, node->empty() ? kAnyNode : *node, [request = *std::move(request)](RequestContext& moved) {
        const absl::StatusOr<view::RunChangeResult> result = view::ChangeRuns(Admin(moved.client), request);
        if (result.ok()) moved.Respond(result->Json());
        return result.status();
      });
}

}  // namespace waybill::http
