#include "cli/applications.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "cli/output.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

using Application = admin::ApplicationStatus;

std::string OriginName(const Application& application) {
  return absl::AsciiStrToLower(Application::Origin_Name(application.origin()));
}

// The settings that an application and each of its methods have in common.
view::JsonObject HandlingJson(const wire::RetryPolicy& retry, int64_t handler_timeout_ms) {
  view::JsonObject json;
  json.Number("attempts", retry.attempts());
  json.Number("retry_first_ms", retry.first_ms()).Number("retry_max_ms", retry.max_ms());
  return json.Number("handler_timeout_ms", handler_timeout_ms);
}

std::vector<std::string> Listed(const google::protobuf::RepeatedPtrField<std::string>& texts) {
  return {texts.begin(), texts.end()};
}

view::JsonObject EndpointOptionsJson(const admin::EndpointOptions& options) {
  view::JsonObject json;
  json.Number("concurrency", options.concurrency()).Number("timeout_ms", options.timeout_ms());
  json.Number("max_reply_bytes", options.max_reply_bytes()).Text("secret_file", options.secret_file());
  return json.Text("secret_env", options.secret_env()).Text("authority", options.authority());
}

view::JsonObject SettingsJson(const admin::ApplicationSettings& settings) {
  std::vector<view::JsonObject> methods;
  for (const admin::MethodSettings& method : settings.methods()) {
    methods.push_back(HandlingJson(method.retry(), method.handler_timeout_ms()).Text("name", method.name()));
  }
  view::JsonObject json = HandlingJson(settings.retry(), settings.handler_timeout_ms());
  json.Number("max_messages", settings.max_messages()).Number("max_bytes", settings.max_bytes());
  json.Flag("hold_key_on_dead_letter", settings.hold_key_on_dead_letter());
  json.Text("faults", settings.faults()).Objects("methods", methods);
  json.Texts("services", Listed(settings.services())).Texts("callers", Listed(settings.callers()));
  json.Texts("endpoints", Listed(settings.endpoints()));
  return json.Object("endpoint_options", EndpointOptionsJson(settings.endpoint_options()));
}

view::JsonObject InstanceJson(const admin::InstanceStatus& instance) {
  view::JsonObject json;
  json.Text("description", instance.description()).Time("since", instance.since_at_ms());
  return json.Number("running", instance.running());
}

// An endpoint is among the instances while the broker can reach it, under as much of its URL as fits.
const admin::InstanceStatus* InstanceOf(const Application& application, const std::string& url) {
  constexpr size_t kDescriptionBytes = 200;
  const auto found = std::ranges::find(application.connected(), url.substr(0, kDescriptionBytes),
                                       &admin::InstanceStatus::description);
  return found == application.connected().end() ? nullptr : &*found;
}

std::vector<view::JsonObject> EndpointsJson(const Application& application) {
  return view::EachAsJson(application.settings().endpoints(), [&](const std::string& url) {
    return view::JsonObject().Text("url", url).Flag("up", InstanceOf(application, url) != nullptr);
  });
}

std::string ServicesText(const Application& application) {
  std::string text;
  for (const wire::HostedService& service : application.services()) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", service.name(), service.version().empty() ? "" : " ",
                    service.version());
  }
  return text;
}

view::JsonObject SubscriptionJson(const wire::Subscription& subscription) {
  view::JsonObject json;
  json.Text("pattern", subscription.pattern());
  if (!subscription.method().empty()) json.Text("method", subscription.method());
  return json;
}

std::string SubscriptionsText(const Application& application) {
  std::set<std::string> patterns;
  for (const wire::Subscription& subscription : application.subscriptions())
    patterns.insert(subscription.pattern());
  return absl::StrJoin(patterns, ", ");
}

// Zero means "not set".
template <typename Number, typename Format>
std::string IfSet(Number number, Format format) {
  return number == 0 ? "" : format(number);
}

// A table of its own, which a node without endpoints is spared.
void PrintEndpoints(const admin::NodeStatus& node) {
  std::vector<Row> rows{{"APPLICATION", "ENDPOINT", "STATE", "RUNNING"}};
  for (const Application& application : node.applications()) {
    for (const std::string& url : application.settings().endpoints()) {
      const admin::InstanceStatus* instance = InstanceOf(application, url);
      rows.push_back({application.settings().name(), url, instance == nullptr ? "down" : "up",
                      instance == nullptr ? "" : absl::StrCat(instance->running())});
    }
  }
  if (rows.size() == 1) return;
  Print("");
  PrintTable(std::move(rows));
}

void PrintAccess(const admin::NodeStatus& node) {
  std::vector<Row> rows{{"APPLICATION", "SERVICES", "CALLERS"}};
  for (const Application& application : node.applications()) {
    const admin::ApplicationSettings& settings = application.settings();
    if (settings.services().empty() && settings.callers().empty()) continue;
    rows.push_back(
        {settings.name(), absl::StrJoin(settings.services(), ", "), absl::StrJoin(settings.callers(), ", ")});
  }
  if (rows.size() == 1) return;
  Print("");
  PrintTable(std::move(rows));
}

}  // namespace

view::JsonObject ApplicationJson(const Application& application) {
  std::vector<view::JsonObject> services;
  for (const wire::HostedService& service : application.services()) {
    services.push_back(view::JsonObject().Text("name", service.name()).Text("version", service.version()));
  }
  view::JsonObject json;
  json.Text("name", application.settings().name()).Text("origin", OriginName(application));
  json.Flag("paused", application.paused()).Number("instances", application.instances());
  json.Number("messages", application.messages()).Number("bytes", application.bytes());
  json.Number("running", application.running()).Number("delayed", application.delayed());
  json.Number("dead", application.dead()).Number("handled", application.handled());
  json.Time("oldest_at", application.oldest_at_ms()).Number("accepted", application.accepted());
  json.Number("retried", application.retried()).Number("direct_calls", application.direct_calls());
  json.Objects("connected", view::EachAsJson(application.connected(), InstanceJson));
  json.Objects("endpoints", EndpointsJson(application));
  json.Objects("subscriptions", view::EachAsJson(application.subscriptions(), SubscriptionJson));
  return json.Objects("services", services).Object("settings", SettingsJson(application.settings()));
}

void PrintQueues(const admin::NodeStatus& node) {
  std::vector<Row> rows{
      {"APPLICATION", "INSTANCES", "MESSAGES", "SIZE", "RUNNING", "DELAYED", "DEAD", "HANDLED", "SERVICES"}};
  for (const Application& application : node.applications()) {
    rows.push_back({application.settings().name() + (application.paused() ? " (paused)" : ""),
                    absl::StrCat(application.instances()), absl::StrCat(application.messages()),
                    view::SizeText(application.bytes()), absl::StrCat(application.running()),
                    absl::StrCat(application.delayed()), absl::StrCat(application.dead()),
                    absl::StrCat(application.handled()), ServicesText(application)});
  }
  PrintTable(std::move(rows));
  PrintEndpoints(node);
}

void PrintSettings(const admin::NodeStatus& node) {
  const auto digits = [](auto number) { return absl::StrCat(number); };
  std::vector<Row> rows{{"APPLICATION", "ORIGIN", "ATTEMPTS", "RETRY-FIRST", "RETRY-MAX", "HANDLER-TIMEOUT",
                         "MAX-MESSAGES", "MAX-SIZE", "HOLD-KEY", "FAULTS", "SUBSCRIPTIONS"}};
  for (const Application& application : node.applications()) {
    const admin::ApplicationSettings& settings = application.settings();
    const wire::RetryPolicy& retry = settings.retry();
    rows.push_back({settings.name(), OriginName(application),
                    retry.attempts() < 0 ? "unlimited" : IfSet(retry.attempts(), digits),
                    IfSet(retry.first_ms(), view::DurationText), IfSet(retry.max_ms(), view::DurationText),
                    IfSet(settings.handler_timeout_ms(), view::DurationText),
                    IfSet(settings.max_messages(), digits), IfSet(settings.max_bytes(), view::SizeText),
                    settings.hold_key_on_dead_letter() ? "yes" : "", settings.faults(),
                    SubscriptionsText(application)});
  }
  PrintTable(std::move(rows));
  PrintAccess(node);
  PrintEndpoints(node);
}

}  // namespace waybill::cli
