#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/applications.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"

namespace waybill::cli::app_command {
namespace {

template <absl::Status (*check)(std::string_view)>
absl::StatusOr<std::string> ReadChecked(std::string_view text) {
  if (absl::Status valid = check(text); !valid.ok()) return valid;
  return std::string(text);
}

// The broker opens it, from a working directory of its own.
absl::Status CheckBrokersPath(std::string_view path) {
  if (path.starts_with('/')) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(wire::Quoted(path), " is not an absolute path; it names a file on the broker's machine"));
}

absl::Status CheckVariable(std::string_view name) { return wire::CheckName("variable", name); }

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
constexpr Option<std::string> kService{"--service pkg.Service", ReadChecked<wire::CheckServiceName>,
                                       "Plain gRPC calls to this service come here"};
constexpr Option<std::string> kCaller{"--caller APP[@NODE]", ReadChecked<wire::CheckAddressPattern>,
                                      "Only these may send to it; a final * stands for any ending"};
constexpr Option<std::string> kEndpoint{"--endpoint URL", ReadChecked<wire::CheckEndpoint>,
                                        "Deliver to this grpc://, grpcs://, http:// or https:// server"};
constexpr Option<int64_t> kEndpointConcurrency{"--endpoint-concurrency N", ReadCount,
                                               "How many requests each endpoint gets at once (default: 8)"};
constexpr Option<absl::Duration> kEndpointTimeout{"--endpoint-timeout DURATION", wire::ParseDuration,
                                                  "How long an endpoint may take to answer (default: 30s)"};
constexpr Option<uint64_t> kEndpointMaxReply{"--endpoint-max-reply-size SIZE", wire::ParseSize,
                                             "The largest reply of an endpoint (default: 4MiB)"};
constexpr Option<std::string> kEndpointSecretFile{
    "--endpoint-secret-file PATH", ReadChecked<CheckBrokersPath>,
    "Sign webhooks with the secret in this file of the broker's"};
constexpr Option<std::string> kEndpointSecretEnv{"--endpoint-secret-env NAME", ReadChecked<CheckVariable>,
                                                 "The same, from this variable in the broker's environment"};
constexpr Option<std::string> kEndpointAuthority{
    "--endpoint-authority PATH", ReadChecked<CheckBrokersPath>,
    "Trust the certificates in this file of the broker's, and not the system's"};
constexpr Option<std::string> kPattern{
    "PATTERN", ReadTopicPattern,
    "A topic, where * stands for one word, and a final # for any number of words"};

// Zero means "not set", so a fraction of a millisecond rounds up.
int64_t Milliseconds(std::optional<absl::Duration> duration) {
  return duration ? absl::ToInt64Milliseconds(absl::Ceil(*duration, absl::Milliseconds(1))) : 0;
}

admin::EndpointOptions EndpointOptionsOf(const Arguments& arguments) {
  admin::EndpointOptions options;
  const int64_t concurrency = arguments.Find(kEndpointConcurrency).value_or(0);
  options.set_concurrency(static_cast<uint32_t>(std::min<int64_t>(concurrency, UINT32_MAX)));
  options.set_timeout_ms(Milliseconds(arguments.Find(kEndpointTimeout)));
  options.set_max_reply_bytes(arguments.Find(kEndpointMaxReply).value_or(0));
  options.set_secret_file(arguments.Find(kEndpointSecretFile).value_or(""));
  options.set_secret_env(arguments.Find(kEndpointSecretEnv).value_or(""));
  options.set_authority(arguments.Find(kEndpointAuthority).value_or(""));
  return options;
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
  for (const std::string& service : arguments.All(kService)) settings.add_services(service);
  for (const std::string& pattern : arguments.All(kCaller)) settings.add_callers(pattern);
  for (const std::string& url : arguments.All(kEndpoint)) settings.add_endpoints(url);
  if (admin::EndpointOptions options = EndpointOptionsOf(arguments); options.ByteSizeLong() > 0)
    *settings.mutable_endpoint_options() = std::move(options);
  return settings;
}

absl::StatusOr<admin::Response> LookAtNode(const Arguments& arguments) {
  admin::Request request;
  request.mutable_status();
  return Look(arguments, std::move(request));
}

absl::Status List(const Arguments& arguments) {
  const absl::StatusOr<admin::Response> response = LookAtNode(arguments);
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

bool HasAddedEndpoints(const Arguments& arguments, const std::string& name) {
  const absl::StatusOr<admin::Response> response = LookAtNode(arguments);
  return response.ok() &&
         std::ranges::any_of(response->status().applications(), [&](const auto& application) {
           return application.settings().name() == name && !application.settings().endpoints().empty() &&
                  application.origin() == admin::ApplicationStatus::ADDED;
         });
}

absl::Status Remove(const Arguments& arguments) {
  const std::string name = arguments.Get(kName);
  admin::Request request;
  request.mutable_remove_application()->set_name(name);
  absl::Status removed = ChangeNamed(arguments, std::move(request), "removed", name);
  if (absl::IsFailedPrecondition(removed) && HasAddedEndpoints(arguments, name))
    Note(absl::StrCat("its endpoints count as instances; `waybill app add ", name, "` takes them off"));
  return removed;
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

Command Definition() {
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
           .examples = {"waybill app add Mail --attempts unlimited --retry-max 1m --max-size 1GiB",
                        "waybill app add Hook --endpoint https://example.com/hook --subscribe 'orders.*'"},
           .parameters = WithAdminFlags({Required(kName), kAttempts, kRetryFirst, kRetryMax, kHandlerTimeout,
                                         kMaxMessages, kMaxSize, kHoldKey, kFaults, Repeated(kSubscribe),
                                         Repeated(kService), Repeated(kCaller), Repeated(kEndpoint),
                                         kEndpointConcurrency, kEndpointTimeout, kEndpointMaxReply,
                                         kEndpointSecretFile, kEndpointSecretEnv, kEndpointAuthority}),
           .run = Add},
          {.name = "remove",
           .summary = "Remove an application that has no instances, endpoints, messages or dead letters",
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

}  // namespace waybill::cli::app_command
