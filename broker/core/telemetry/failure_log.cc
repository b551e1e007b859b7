#include "broker/core/telemetry/failure_log.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/telemetry/describe.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

std::string FailureExample(const wire::Id& id, const wire::Status& error) {
  return absl::StrCat(wire::IdText(id), ": ", absl::StatusCodeToString(ErrorCode(error)), ": ",
                      wire::Quoted(error.message()));
}

}  // namespace

void FailureLog::OnFailure(const std::string& application, const wire::Message& envelope,
                           const wire::Status& error) {
  Add(envelope.rule() == wire::DIRECT ? Kind::kDirectCall : Kind::kAttempt, application, envelope.method(),
      ErrorCode(error), admin::MessageReport::NO_REASON,
      [&] { return FailureExample(envelope.id(), error); });
}

void FailureLog::OnDeadLetter(const std::string& queue, const records::QueuedMessage& letter) {
  const storage::StoredMessage& state = letter.state;
  Add(Kind::kDeadLetter, queue, letter.envelope().method(), DeadLetterCode(state), state.reason(), [&] {
    return state.has_last_error() ? FailureExample(letter.envelope().id(), state.last_error())
                                  : wire::IdText(letter.envelope().id());
  });
}

void FailureLog::OnInstanceLost(const std::string& application, const std::string& description, size_t held,
                                const absl::Status& why) {
  Add(Kind::kLostInstance, application, "", why.code(), admin::MessageReport::NO_REASON, [&] {
    return absl::StrCat(wire::Quoted(InstanceName(description)), ", which held ", held,
                        held == 1 ? " message: " : " messages: ", wire::Quoted(std::string(why.message())));
  });
}

void FailureLog::Add(Kind kind, const std::string& queue, const std::string& method, absl::StatusCode code,
                     admin::MessageReport::Reason reason, absl::FunctionRef<std::string()> example) {
  if (next_summary_ == kNever) {
    next_summary_ = now_.steady + kInterval;
    Schedule();
  }
  Groups& groups = kinds_[static_cast<size_t>(kind)];
  const auto found = std::ranges::find_if(groups.named, [&](const Group& group) {
    return group.code == code && group.reason == reason && group.queue == queue && group.method == method;
  });
  if (found != groups.named.end()) {
    if (found->count++ == 0) found->example = example();
  } else if (groups.named.size() < kMaxGroups) {
    const Group& group = groups.named.emplace_back(Group{queue, method, code, reason});
    effects_.Log(Severity::kWarning, absl::StrCat(Noun(kind, 1), " ", Place(group), ": ", example()));
  } else if (groups.rest.count++ == 0) {
    groups.rest.example = absl::StrCat(Place({queue, method, code, reason}), ": ", example());
  }
}

std::string FailureLog::Noun(Kind kind, uint64_t count) {
  constexpr std::array kNouns{"failed attempt", "failed direct call", "dead letter", "lost instance"};
  return absl::StrCat(kNouns[static_cast<size_t>(kind)], count == 1 ? "" : "s");
}

std::string FailureLog::Place(const Group& group) {
  std::string place = absl::StrCat("in \"", group.queue, "\"");
  if (!group.method.empty()) absl::StrAppend(&place, " for ", group.method);
  if (group.reason != admin::MessageReport::NO_REASON)
    absl::StrAppend(&place, " (", ReasonName(group.reason), ")");
  return place;
}

// A group without an event in a whole interval is forgotten, so its next event is logged at once.
void FailureLog::Summarize(Kind kind, Groups& groups) {
  const auto log = [&](Group& group, const std::string& what) {
    const uint64_t count = std::exchange(group.count, 0);
    effects_.Log(Severity::kWarning, absl::StrCat(count, " more ", Noun(kind, count), " ", what, " within ",
                                                  kInterval / 1000, " s, such as ", group.example));
  };
  std::erase_if(groups.named, [](const Group& group) { return group.count == 0; });
  for (Group& group : groups.named) log(group, Place(group));
  if (groups.rest.count > 0) log(groups.rest, "of other kinds");
}

void FailureLog::Step(Wakeup& wakeup) {
  if (now_.steady >= next_summary_) {
    for (size_t kind = 0; kind < kinds_.size(); ++kind) Summarize(static_cast<Kind>(kind), kinds_[kind]);
    const bool is_quiet = std::ranges::all_of(kinds_, [](const Groups& one) { return one.named.empty(); });
    next_summary_ = is_quiet ? kNever : now_.steady + kInterval;
  }
  wakeup.AtSteady(next_summary_);
}

}  // namespace waybill::core
