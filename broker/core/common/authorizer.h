#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "broker/core/account.h"
#include "broker/core/common/caller_filter.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// What one client may do. Every way into the broker ends in a connection with one of these. Each error is
// PERMISSION_DENIED, and names the account and the list that would allow it.
class Authorizer {
 public:
  // Allows nothing.
  Authorizer() = default;
  explicit Authorizer(Account account) : account_(std::move(account)) {}

  const Account& account() const { return account_; }

  // The source of its messages: the name that it wants if it may go by that, and else the account's.
  const std::string& NameFor(const std::string& wanted) const;
  CallerFilter callers() const;
  // The name of an application account. Empty for any other.
  std::string restricted_name() const {
    return account_.role == Account::Role::kApplication ? account_.name : "";
  }

  // `destination` counts unless the message is an event.
  absl::Status CheckSend(const wire::Message& message, std::string_view destination) const {
    return is_admin() ? absl::OkStatus() : CheckLists(message, destination);
  }
  absl::Status CheckOffer(const std::string& application, const wire::Offer& offer) const;
  absl::Status CheckSubscribe(const std::string& application, const std::string& pattern) const;
  absl::Status CheckWatch(const std::string& pattern) const {
    return account_.role == Account::Role::kReader ? absl::OkStatus() : CheckPattern(pattern);
  }
  absl::Status CheckRequest(const admin::Request& request) const;
  // Turns an outcome that sends what it may not into a final failure, and such a move into a dead letter.
  void Restrict(wire::Outcome& outcome) const;

 private:
  bool is_admin() const { return account_.role == Account::Role::kAdmin; }
  bool MayReceive(std::string_view application) const;
  absl::Status CheckLists(const wire::Message& message, std::string_view destination) const;
  absl::Status CheckCall(std::string_view destination) const;
  absl::Status CheckReceive(std::string_view application) const;
  absl::Status CheckPattern(const std::string& pattern) const;
  absl::Status Denied(std::string_view action, std::string_view object, std::string_view list) const;

  Account account_;
};

// Whether an admin request changes nothing, so that a reader may make it.
bool IsReadOnly(const admin::Request& request);

}  // namespace waybill::core
