#include "broker/core/common/authorizer.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

using admin::Request;
using wire::Absl;
using Role = Account::Role;

}  // namespace

bool IsReadOnly(const Request& request) {
  switch (wire::Unwrapped(request).kind_case()) {
    case Request::kStatus:
    case Request::kSchema:
    case Request::kCheckSchema:
    case Request::kPeek:
    case Request::kPeekResult:
    case Request::kListDead:
    case Request::kSummarizeDead:
    case Request::kListEndedSagas:
    case Request::kTrace:
    case Request::kFind:
    case Request::kListRoutes:
    case Request::kListSchedules:
    case Request::kListPartitions:
    case Request::kExplain:
    case Request::kListStates:
    case Request::kListRuns:
    case Request::kShowRun:
      return true;
    default:
      return false;
  }
}

namespace {

std::string_view ApplicationIn(std::string_view address) { return address.substr(0, address.find('@')); }

}  // namespace

bool Authorizer::MayReceive(std::string_view application) const {
  const auto matches = [&](const std::string& pattern) { return wire::NodeMatches(pattern, application); };
  // Messages from the broker itself pass every application's `callers`.
  return is_admin() || (application != wire::kBrokerName && std::ranges::any_of(account_.receive, matches));
}

const std::string& Authorizer::NameFor(const std::string& wanted) const {
  return MayReceive(wanted) ? wanted : account_.name;
}

CallerFilter Authorizer::callers() const {
  if (is_admin()) return {};
  CallerFilter callers{account_.results};
  callers.patterns.insert(callers.patterns.end(), account_.receive.begin(), account_.receive.end());
  callers.patterns.push_back(account_.name);
  return callers;
}

absl::Status Authorizer::Denied(std::string_view action, std::string_view object,
                                std::string_view list) const {
  return absl::PermissionDeniedError(
      absl::StrCat("account \"", account_.name, "\" may not ", Absl(action), " ", wire::Quoted(object), ": ",
                   account_.role == Role::kReader ? "it is a reader"
                                                  : absl::StrCat("its `", Absl(list), "` leaves it out")));
}

absl::Status Authorizer::CheckLists(const wire::Message& message, std::string_view destination) const {
  if (message.topic().empty()) return CheckCall(destination);
  const auto matches = [&](const std::string& pattern) {
    return wire::TopicMatches(pattern, message.topic());
  };
  return std::ranges::any_of(account_.publish, matches) ? absl::OkStatus()
                                                        : Denied("publish to", message.topic(), "publish");
}

absl::Status Authorizer::CheckCall(std::string_view destination) const {
  const std::string_view application = ApplicationIn(destination);
  const std::string_view node = destination.substr(std::min(destination.size(), application.size() + 1));
  const auto matches = [&](const std::string& pattern) {
    return wire::AddressMatches(pattern, application, node);
  };
  return std::ranges::any_of(account_.call, matches) ? absl::OkStatus() : Denied("call", destination, "call");
}

absl::Status Authorizer::CheckReceive(std::string_view application) const {
  return MayReceive(application) ? absl::OkStatus() : Denied("receive for", application, "receive");
}

absl::Status Authorizer::CheckPattern(const std::string& pattern) const {
  const auto covers = [&](const std::string& allowed) { return wire::TopicPatternCovers(allowed, pattern); };
  return is_admin() || std::ranges::any_of(account_.subscribe, covers)
             ? absl::OkStatus()
             : Denied("subscribe to", pattern, "subscribe");
}

absl::Status Authorizer::CheckSubscribe(const std::string& application, const std::string& pattern) const {
  absl::Status status = CheckReceive(application);
  status.Update(CheckPattern(pattern));
  return status;
}

absl::Status Authorizer::CheckOffer(const std::string& application, const wire::Offer& offer) const {
  absl::Status status = CheckReceive(application);
  for (const wire::Subscription& subscription : offer.subscriptions().all())
    status.Update(CheckPattern(subscription.pattern()));
  return status;
}

absl::Status Authorizer::CheckRequest(const Request& request) const {
  if (is_admin() || (account_.role == Role::kReader && IsReadOnly(request))) return absl::OkStatus();
  if (account_.role == Role::kApplication) {
    if (request.has_trace() || request.has_cancel() || request.has_cancel_copy()) return absl::OkStatus();
    if (request.show_run().without_journal()) {
      const std::string& application = request.show_run().application();
      return MayReceive(application)
                 ? absl::OkStatus()
                 : CheckCall(request.node().empty() ? application : application + "@" + request.node());
    }
    if (request.has_schema()) {
      const std::string& address = request.schema().address();
      return MayReceive(ApplicationIn(address)) ? absl::OkStatus() : CheckCall(address);
    }
    // ScheduleRequests holds it to its own schedules, and those to its rights. Another node could not.
    if ((request.has_add_schedule() || request.has_change_schedule() || request.has_list_schedules()) &&
        request.node().empty()) {
      return absl::OkStatus();
    }
    if (request.has_subscribe() && request.node().empty()) {
      const admin::SubscriptionChange& change = request.subscribe();
      return change.remove() ? CheckReceive(change.application())
                             : CheckSubscribe(change.application(), change.pattern());
    }
  }
  return absl::PermissionDeniedError(absl::StrCat("account \"", account_.name,
                                                  "\" may not ask this: it takes ",
                                                  IsReadOnly(request) ? "a reader or " : "", "an admin"));
}

void Authorizer::Restrict(wire::Outcome& outcome) const {
  if (is_admin()) return;
  for (wire::Outcome::Move& move : *outcome.mutable_moves()) {
    absl::Status allowed;
    for (const std::string& destination : move.destinations()) allowed.Update(CheckCall(destination));
    if (allowed.ok()) continue;
    move.clear_destinations();
    *move.mutable_error() = wire::Encode(allowed, wire::DID_NOT_RUN);
  }
  absl::Status allowed;
  for (const wire::Message& send : outcome.sends()) {
    const bool to_itself = send.destination().empty() && send.topic().empty();
    if (!to_itself) allowed.Update(CheckLists(send, send.destination()));
  }
  if (allowed.ok() || outcome.verdict() != wire::Outcome::DONE) return;
  outcome.set_verdict(wire::Outcome::FAIL);
  *outcome.mutable_error() = wire::Encode(allowed, wire::RAN);
}

}  // namespace waybill::core
