#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/address.h"
#include "waybill/admin.h"
#include "waybill/call_options.h"
#include "waybill/client.h"
#include "waybill/message_id.h"
#include "waybill/method.h"

namespace waybill {

// When a schedule fires, and what it does about overlaps and outages. It needs either `cron` or `every`.
struct ScheduleOptions {
  std::string cron{};
  // For `cron`: an IANA name. Default: UTC.
  std::string zone{};
  absl::Duration every = absl::ZeroDuration();
  admin::ScheduleSettings::Overlap overlap = admin::ScheduleSettings::SKIP;
  admin::ScheduleSettings::CatchUp catch_up = admin::ScheduleSettings::LAST;
  // Default: the request's key field.
  std::string key{};
  // The application that runs come from. Default: "schedule", or the client's application account.
  std::string from{};
  // How long a run that has not ended makes firings be skipped. Default: 24 hours.
  absl::Duration overlap_limit = absl::ZeroDuration();
  // Default: the request's tenant field.
  std::string tenant{};
  // Each run has these, such as the "content-type" for a webhook. Names and values must be UTF-8.
  Headers headers{};
};

// Adds and changes the schedules of one node. Thread-safe. An application account sees only its own.
//
//   Schedules(client).Add("invoices", "Billing", BillingMethods::kRun, request,
//                         {.cron = "0 2 * * *", .zone = "Europe/Berlin"});
//
// OK means that the change is on disk. After UNAVAILABLE it may or may not be.
class Schedules {
 public:
  // `node` is the one whose schedules these are, if not the broker's own.
  explicit Schedules(Client client, std::string node = "")
      : admin_(std::move(client)), node_(std::move(node)) {}

  // Replaces a schedule of that name. Adding the same one again changes nothing, so a program may do it at
  // each start.
  template <typename Req, typename Resp>
  absl::Status Add(std::string_view name, const Address& to, const Method<Req, Resp>& rpc, const Req& request,
                   ScheduleOptions options) const {
    if (options.key.empty() && rpc.key_of != nullptr) options.key = rpc.key_of(request);
    if (options.tenant.empty() && rpc.tenant_of != nullptr) options.tenant = rpc.tenant_of(request);
    return AddCall(name, to, rpc.name, request, options);
  }
  // The same for a raw message.
  absl::Status Add(std::string_view name, const Address& to, std::string payload,
                   const ScheduleOptions& options) const;

  // From here on, an unknown name gives NOT_FOUND.
  absl::Status Remove(std::string_view name) const;
  absl::Status Pause(std::string_view name) const;
  // Firings that fell in the pause are not made up for.
  absl::Status Resume(std::string_view name) const;
  // Starts a run now. Without `force`, FAILED_PRECONDITION if it would overlap an earlier one.
  absl::StatusOr<MessageId> Run(std::string_view name, bool force = false) const;

  absl::StatusOr<admin::ScheduleStatus> Get(std::string_view name) const;
  absl::StatusOr<std::vector<admin::ScheduleStatus>> List() const;
  // Up to 1,000 of its times: those still to come, or those after `after`.
  absl::StatusOr<std::vector<absl::Time>> Next(std::string_view name, int count = 1,
                                               std::optional<absl::Time> after = std::nullopt) const;

 private:
  absl::Status AddCall(std::string_view name, const Address& to, std::string_view method,
                       const google::protobuf::Message& request, const ScheduleOptions& options) const;
  absl::StatusOr<admin::ScheduleStatus> AskOne(admin::Request request) const;

  Admin admin_;
  std::string node_;
};

}  // namespace waybill
