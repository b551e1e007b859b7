#include "broker/core/application/effective_settings.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rpc/wire/flow.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/settings_checks.h"
#include "rpc/wire/topics.h"
#include "waybill/address.h"
#include "waybill/wire.pb.h"

namespace waybill::core {
namespace {

const admin::MethodSettings& MethodIn(const admin::ApplicationSettings& settings, const std::string& method) {
  const auto found = std::ranges::find(settings.methods(), method, &admin::MethodSettings::name);
  return found == settings.methods().end() ? admin::MethodSettings::default_instance() : *found;
}

absl::Status CheckTimeLimit(Millis limit) {
  if (limit >= 0 && limit <= wire::kMaxSpanMs) return absl::OkStatus();
  return absl::InvalidArgumentError("a handler timeout must be between zero and 100 years");
}

}  // namespace

absl::Status CheckSettings(const admin::ApplicationSettings& settings) {
  absl::Status status = wire::CheckName("application", settings.name());
  status.Update(RetryPolicy::Check(settings.retry()));
  status.Update(CheckTimeLimit(settings.handler_timeout_ms()));
  status.Update(wire::CheckLimits(settings));
  if (!settings.faults().empty()) status.Update(Address(settings.faults()).Check());
  for (const std::string& pattern : settings.subscribe()) status.Update(wire::CheckTopicPattern(pattern));
  for (const std::string& service : settings.services()) status.Update(wire::CheckServiceName(service));
  for (const std::string& pattern : settings.callers()) status.Update(wire::CheckAddressPattern(pattern));
  status.Update(wire::CheckEndpoints(settings));
  if (settings.deploy_grace_ms() < 0 || settings.deploy_grace_ms() > wire::kMaxSpanMs)
    status.Update(absl::InvalidArgumentError("a grace period must be between zero and 100 years"));
  if (!admin::SchemaChanges_IsValid(settings.schema_changes()))
    status.Update(absl::InvalidArgumentError("schema_changes must be warn or refuse"));
  if (!settings.proto().empty() || !settings.proto_import_dirs().empty() || settings.has_schema())
    status.Update(
        absl::InvalidArgumentError("`proto` is for the configuration file; use `waybill schema add`"));
  // Otherwise an admin could have any file or variable of the broker sent to any server.
  if (const admin::EndpointOptions& options = settings.endpoint_options();
      !options.headers().empty() || !options.certificate().empty() || !options.key().empty()) {
    status.Update(absl::InvalidArgumentError(
        "an endpoint's `headers`, `certificate` and `key` are for the configuration file"));
  }
  if (settings.partitions() != 0)
    status.Update(
        absl::InvalidArgumentError("`partitions` is for the configuration file, which all its nodes read"));
  if (!settings.nodes().empty()) {
    status.Update(absl::InvalidArgumentError(
        "an application is added on one node; `nodes` is for the configuration file"));
  }
  for (const admin::MethodSettings& method : settings.methods()) {
    status.Update(wire::CheckMethodName(method.name()));
    status.Update(RetryPolicy::Check(method.retry()));
    status.Update(CheckTimeLimit(method.handler_timeout_ms()));
    status.Update(wire::CheckLimits(method));
  }
  return status;
}

RetryPolicy RetryPolicyFor(const admin::ApplicationSettings& settings, const Instance& instance,
                           const std::string& method, const wire::RetryPolicy& of_step) {
  const auto offered = instance.methods.find(method);
  const wire::Offer::Method& handler =
      offered == instance.methods.end() ? wire::Offer::Method::default_instance() : offered->second;
  return {&of_step, &MethodIn(settings, method).retry(), &settings.retry(), &handler.retry(),
          &instance.retry};
}

Millis TimeLimitFor(const admin::ApplicationSettings& settings, const std::string& method) {
  const Millis own = MethodIn(settings, method).handler_timeout_ms();
  return own != 0 ? own : settings.handler_timeout_ms();
}

absl::Status NoSuchMethod(const std::string& application, const Instance& instance,
                          const std::string& method) {
  if (method.empty()) {
    return absl::UnimplementedError(
        absl::StrCat("application \"", application, "\" hosts services and takes no raw messages"));
  }
  std::vector<std::string> known;
  known.reserve(instance.methods.size());
  for (const auto& [name, handler] : instance.methods) known.push_back(name);
  return absl::UnimplementedError(absl::StrCat("no instance of application \"", application,
                                               "\" has the method ", method,
                                               wire::DidYouMean(method, known)));
}

}  // namespace waybill::core
