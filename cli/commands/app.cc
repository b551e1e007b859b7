#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "cli/application_flags.h"
#include "cli/applications.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/settings_output.h"
#include "rpc/wire/settings_update.h"
#include "view/json.h"

namespace waybill::cli::app_command {
namespace {

constexpr Option<std::string> kName{"APP", ReadApplication, "The application's name"};
constexpr Option<std::string> kPattern{
    "PATTERN", ReadTopicPattern,
    "A topic, where * stands for one word, and a final # for any number of words"};

absl::Status List(const Arguments& arguments) {
  const absl::StatusOr<admin::NodeStatus> status = FetchStatus(arguments);
  if (!status.ok()) return status.status();
  const admin::NodeStatus& node = *status;
  if (arguments.Has(kJson)) {
    for (const view::JsonObject& application : ApplicationsJson(node)) Print(application.ToString());
  } else if (node.applications().empty()) {
    Note("there are no applications yet");
  } else {
    PrintSettings(node);
  }
  return absl::OkStatus();
}

void PrintChange(const Arguments& arguments, const std::string& verb,
                 const std::vector<std::string>& removed) {
  view::JsonObject json;
  json.Text(verb, arguments.Get(kName));
  if (!removed.empty()) json.Texts("removed", removed);
  Print(arguments.Has(kJson) ? json.ToString() : verb + " " + arguments.Get(kName));
  for (const std::string& setting : removed) Note("removed " + setting);
}

absl::Status Add(const Arguments& arguments) {
  admin::Request request;
  *request.mutable_add_application() = SettingsFromFlags(arguments);
  request.mutable_add_application()->set_name(arguments.Get(kName));
  const admin::ApplicationSettings settings = request.add_application();
  const absl::StatusOr<admin::Response> response = Change(arguments, std::move(request));
  if (!response.ok()) return response.status();
  const std::vector<std::string> removed = RemovedSettings(response->previous_settings(), settings);
  Warn({response->concerns().begin(), response->concerns().end()});
  PrintChange(arguments, "added", removed);
  if (!removed.empty()) Note("`app add` replaces all settings; `app set` changes only those that it names");
  return absl::OkStatus();
}

absl::Status Set(const Arguments& arguments) {
  absl::StatusOr<admin::ApplicationUpdate> update = UpdateFromFlags(arguments);
  if (!update.ok()) return update.status();
  update->mutable_settings()->set_name(arguments.Get(kName));
  admin::Request request;
  *request.mutable_update_application() = *update;
  const absl::StatusOr<admin::Response> response = Change(arguments, std::move(request));
  if (!response.ok()) return response.status();
  Warn({response->concerns().begin(), response->concerns().end()});
  PrintChange(
      arguments, "changed",
      RemovedSettings(response->previous_settings(), wire::Updated(response->previous_settings(), *update)));
  return absl::OkStatus();
}

bool HasAddedEndpoints(const Arguments& arguments, const std::string& name) {
  const absl::StatusOr<admin::NodeStatus> node = FetchStatus(arguments);
  return node.ok() && std::ranges::any_of(node->applications(), [&](const auto& application) {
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
      .summary = "List, add, change or remove applications, and subscribe them to events",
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
           .parameters = WithAdminFlags(WithSettingFlags({Required(kName)})),
           .run = Add},
          {.name = "set",
           .summary = "Change some settings of an application, and keep the others",
           .examples = {"waybill app set Mail --attempts 5", "waybill app set Hook --unset subscribe"},
           .parameters = WithAdminFlags(WithUpdateFlags({Required(kName)})),
           .run = Set},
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
