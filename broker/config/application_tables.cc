#include "broker/config/application_tables.h"

#include <set>
#include <string>

#include "broker/config/files.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"
#include "rpc/wire/topics.h"
#include "waybill/address.h"

namespace waybill::config {
namespace {

constexpr int64_t kUnlimitedAttempts = -1;

absl::Status CheckApplicationName(std::string_view name) { return wire::CheckName("application", name); }
absl::Status CheckTaskType(std::string_view name) { return wire::CheckName("task", name); }
absl::Status CheckAddress(std::string_view address) { return Address(std::string(address)).Check(); }

// Zero stands for "not set" in the admin API's messages, so a fraction of a millisecond rounds up.
int64_t Milliseconds(std::optional<absl::Duration> duration) {
  return duration ? absl::ToInt64Milliseconds(absl::Ceil(*duration, absl::Milliseconds(1))) : 0;
}

void ReadRetry(Section& table, wire::RetryPolicy& retry) {
  if (!table.HasText("attempts")) {
    retry.set_attempts(table.Integer("attempts", 1).value_or(0));
  } else if (table.Word("attempts", {"unlimited"})) {
    retry.set_attempts(kUnlimitedAttempts);
  }
  retry.set_first_ms(Milliseconds(table.Duration("first", absl::Milliseconds(1))));
  retry.set_max_ms(Milliseconds(table.Duration("max", absl::Milliseconds(1))));
  if (retry.max_ms() != 0 && retry.max_ms() < retry.first_ms())
    table.Refuse("max", "must not be less than first");
}

// The keys that an application and each of its methods have in common.
void ReadHandling(Section& table, auto& settings) {
  table.Table("retry", [&](Section& retry) { ReadRetry(retry, *settings.mutable_retry()); });
  settings.set_handler_timeout_ms(Milliseconds(table.Duration("handler_timeout", absl::ZeroDuration())));
}

void ReadEndpointOptions(Section& table, const std::string& folder, admin::EndpointOptions& options) {
  options.set_concurrency(static_cast<uint32_t>(table.Integer("concurrency", 1, INT32_MAX).value_or(0)));
  options.set_timeout_ms(Milliseconds(table.Duration("timeout", absl::Milliseconds(1))));
  options.set_max_reply_bytes(table.Size("max_reply_size", 1).value_or(0));
  options.set_authority(ReadPath(table, "authority", folder).value_or(""));
  // The settings are shown to every reader, so they only say where the secret is.
  if (!ReadSecret(table, "secret", folder, 1)) return;
  options.set_secret_file(ReadPath(table, "secret_file", folder).value_or(""));
  options.set_secret_env(table.Text("secret_env", CheckPath).value_or(""));
}

void ReadApplication(Section& table, const std::string& folder, admin::ApplicationSettings& application) {
  ReadHandling(table, application);
  application.set_max_messages(table.Integer("max_messages", 0).value_or(0));
  application.set_max_bytes(table.Size("max_size", 0).value_or(0));
  if (table.Word("overflow", {"refuse", "drop"}) == "drop")
    application.set_overflow(admin::ApplicationSettings::DROP);
  application.set_hold_key_on_dead_letter(table.Flag("hold_key_on_dead_letter").value_or(false));
  application.set_faults(table.Text("faults", CheckAddress).value_or(""));
  for (const std::string& node : table.List("nodes", wire::CheckNodePattern)) application.add_nodes(node);
  for (const std::string& pattern : table.List("subscribe", wire::CheckTopicPattern))
    application.add_subscribe(pattern);
  for (const std::string& url : table.List("endpoint", wire::CheckEndpoint)) application.add_endpoints(url);
  table.Table("endpoint_options", [&](Section& options) {
    ReadEndpointOptions(options, folder, *application.mutable_endpoint_options());
  });
  table.CheckWhole(wire::CheckEndpoints(application));
  for (const std::string& name : table.List("services", wire::CheckServiceName))
    application.add_services(name);
  for (const std::string& pattern : table.List("callers", wire::CheckAddressPattern))
    application.add_callers(pattern);
  if (table.Has("callers") && application.callers().empty()) application.add_callers(application.name());
  std::set<std::string> names;
  table.Tables("method", [&](Section& entry) {
    admin::MethodSettings& method = *application.add_methods();
    method.set_name(entry.UniqueName(wire::CheckMethodName, names));
    ReadHandling(entry, method);
  });
}

}  // namespace

void ReadApplications(Section& top, Config& config) {
  std::set<std::string> names;
  top.Tables("application", [&](Section& table) {
    admin::ApplicationSettings& application = config.settings.applications.emplace_back();
    application.set_name(table.UniqueName(CheckApplicationName, names));
    ReadApplication(table, config.folder, application);
  });
  std::set<std::string> types;
  top.Tables("task", [&](Section& table) {
    Task& task = config.tasks.emplace_back();
    task.type = table.UniqueName(CheckTaskType, types);
    task.address = table.Text("address", CheckAddress).value_or(task.type);
    task.method = table.Text("method", wire::CheckMethodName).value_or("");
  });
}

}  // namespace waybill::config
