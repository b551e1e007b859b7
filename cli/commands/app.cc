#include <utility>

#include "cli/applications.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"

namespace waybill::cli {
namespace {

constexpr Option<std::string> kName{"APP", ReadApplication, "The application's name"};
constexpr Option<int64_t> kAttempts{"--attempts N", ReadLimit,
                                    "How often a message is tried, or unlimited (default: 20)"};
constexpr Option<absl::Duration> kRetryFirst{
    "--retry-first DURATION", wire::ParseDuration,
    "The pause after the first failure; it then doubles (default: 1s)"};
constexpr Option<absl::Duration> kRetryMax{"--retry-max DURATION", wire::ParseDuration,
                                           "The longest pause (default: 5m)"};
constexpr Option<absl::Duration> kHandlerTimeout{"--handler-timeout DURATION", wire::ParseDuration,
                                                 "A handler that runs longer fails its attempt"};
constexpr Option<int64_t> kMaxMessages{"--max-messages N", ReadCount,
                                       "Refuse sends while the queue holds this many"};
constexpr Option<uint64_t> kMaxSize{"--max-size SIZE", wire::ParseSize,
                                    "Refuse sends while the queue holds this much, as in 1GiB"};
constexpr Switch kHoldKey{"--hold-key-on-dead-letter",
                          "A dead letter blocks its key until it is retried or dropped"};
constexpr Option<Address> kFaults{"--faults ADDRESS", ReadAddress,
                                  "Call waybill.Faults/OnFault there for each dead letter"};
constexpr Option<std::string> kSubscribe{"--subscribe PATTERN", ReadTopicPattern,
                                         "Give it the events whose topics match"};
constexpr Option<std::string> kPattern{
    "PATTERN", ReadTopicPattern,
    "A topic, where * stands for one word, and a final # for any number of words"};

// Zero means "not set", so a fraction of a millisecond rounds up.
int64_t Milliseconds(std::optional<absl::Duration> duration) {
  return duration ? absl::ToInt64Milliseconds(absl::Ceil(*duration, absl::Milliseconds(1))) : 0;
}

admin::ApplicationSettings SettingsOf(const Arguments& arguments) {
  admin::ApplicationSettings settings;
  settings.set_name(arguments.Get(kName));
  const int64_t attempts = arguments.Find(kAttempts).value_or(0);
  settings.mutable_retry()->set_attempts(attempts == kUnlimited ? RetryPolicy::kUnlimited : attempts);
  settings.mutable_retry()->set_first_ms(Milliseconds(arguments.Find(kRetryFirst)));
  settings.mutable_retry()->set_max_ms(Milliseconds(arguments.Find(kRetryMax)));
  settings.set_handler_timeout_ms(Milliseconds(arguments.Find(kHandlerTimeout)));
  settings.set_max_messages(arguments.Find(kMaxMessages).value_or(0));
  settings.set_max_bytes(arguments.Find(kMaxSize).value_or(0));
  settings.set_hold_key_on_dead_letter(arguments.Has(kHoldKey));
  settings.set_faults(arguments.Find(kFaults).value_or(Address()).ToString());
  for (const std::string& pattern : arguments.All(kSubscribe)) settings.add_subscribe(pattern);
  return settings;
}

absl::Status List(const Arguments& arguments) {
  admin::Request request;
  request.mutable_status();
  const absl::StatusOr<admin::Response> response = Look(arguments, std::move(request));
  if (!response.ok()) return response.status();
  const admin::NodeStatus& node = response->status();
  if (arguments.Has(kJson)) {
    for (const admin::ApplicationStatus& application : node.applications())
      Print(ApplicationJson(application).ToString());
  } else if (node.applications().empty()) {
    Note("there are no applications yet");
  } else {
    PrintSettings(node);
  }
  return absl::OkStatus();
}

absl::Status Add(const Arguments& arguments) {
  admin::Request request;
  *request.mutable_add_application() = SettingsOf(arguments);
  return ChangeNamed(arguments, std::move(request), "added", arguments.Get(kName));
}

absl::Status Remove(const Arguments& arguments) {
  admin::Request request;
  request.mutable_remove_application()->set_name(arguments.Get(kName));
  return ChangeNamed(arguments, std::move(request), "removed", arguments.Get(kName));
}

absl::Status ChangeSubscription(const Arguments& arguments, bool remove) {
  admin::Request request;
  request.mutable_subscribe()->set_application(arguments.Get(kName));
  request.mutable_subscribe()->set_pattern(arguments.Get(kPattern));
  request.mutable_subscribe()->set_remove(remove);
  return ChangeNamed(arguments, std::move(request), remove ? "unsubscribed" : "subscribed",
                     arguments.Get(kName));
}

absl::Status Subscribe(const Arguments& arguments) { return ChangeSubscription(arguments, /*remove=*/false); }
absl::Status Unsubscribe(const Arguments& arguments) {
  return ChangeSubscription(arguments, /*remove=*/true);
}

}  // namespace

Command AppCommand() {
  return {
      .name = "app",
      .summary = "List, add or remove applications, and subscribe them to events",
      .examples = {"waybill app list", "waybill app add Mail --attempts 5"},
      .subcommands = {
          {.name = "list",
           .summary = "List the applications with their settings",
           .examples = {"waybill app list --json"},
           .parameters = WithAdminFlags({}),
           .run = List},
          {.name = "add",
           .summary = "Add an application, or replace all of its settings",
           .examples = {"waybill app add Mail --attempts unlimited --retry-max 1m --max-size 1GiB"},
           .parameters = WithAdminFlags({Required(kName), kAttempts, kRetryFirst, kRetryMax, kHandlerTimeout,
                                         kMaxMessages, kMaxSize, kHoldKey, kFaults, Repeated(kSubscribe)}),
           .run = Add},
          {.name = "remove",
           .summary = "Remove an application that has no instances, messages or dead letters",
           .examples = {"waybill app remove Mail"},
           .parameters = WithAdminFlags({Required(kName)}),
           .run = Remove},
          {.name = "subscribe",
           .summary = "Have events come to an application's queue, whether or not it runs",
           .examples = {"waybill app subscribe Audit 'orders.#'"},
           .parameters = WithAdminFlags({Required(kName), Required(kPattern)}),
           .run = Subscribe},
          {.name = "unsubscribe",
           .summary = "End a subscription; the events in the queue stay",
           .examples = {"waybill app unsubscribe Audit 'orders.#'"},
           .parameters = WithAdminFlags({Required(kName), Required(kPattern)}),
           .run = Unsubscribe},
      }};
}

}  // namespace waybill::cli
