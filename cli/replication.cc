#include "cli/replication.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "cli/output.h"
#include "view/text.h"

namespace waybill::cli {
namespace {

view::JsonObject ReplicaJson(const admin::ReplicationStatus::Replica& replica) {
  view::JsonObject json;
  json.Text("name", replica.name());
  if (replica.has_synchronous()) json.Flag("synchronous", replica.synchronous());
  if (replica.has_lag_bytes()) json.Number("lag_bytes", replica.lag_bytes());
  return json;
}

std::string ReplicaLine(const admin::ReplicationStatus::Replica& replica) {
  std::string line = "replica " + replica.name();
  if (replica.has_synchronous()) line += replica.synchronous() ? ", synchronous" : ", asynchronous";
  if (replica.has_lag_bytes()) absl::StrAppend(&line, ", ", view::SizeText(replica.lag_bytes()), " behind");
  return line;
}

view::JsonObject MachineJson(const admin::ReplicationStatus::Machine& machine) {
  view::JsonObject json;
  json.Text("name", machine.name());
  if (machine.has_disk_free_bytes()) json.Number("disk_free_bytes", machine.disk_free_bytes());
  json.Number("certificate_expires_at_ms", machine.certificate_expires_at_ms());
  return json;
}

std::string MachineLine(const admin::ReplicationStatus::Machine& machine) {
  constexpr absl::Duration kRenewalWarning = absl::Hours(30 * 24);
  const absl::Time expiry = absl::FromUnixMillis(machine.certificate_expires_at_ms());
  std::string line = "machine " + machine.name();
  if (machine.has_disk_free_bytes())
    absl::StrAppend(&line, ", ", view::SizeText(machine.disk_free_bytes()), " free");
  absl::StrAppend(&line, ", certificates valid until ",
                  absl::FormatTime("%Y-%m-%d", expiry, absl::UTCTimeZone()));
  if (expiry - absl::Now() < kRenewalWarning)
    line += "; renew them now with `waybill cluster init`, or the cluster will stop";
  return line;
}

}  // namespace

view::JsonObject ReplicationJson(const admin::ReplicationStatus& replication) {
  view::JsonObject json;
  json.Text("active_broker", replication.active_broker()).Text("primary", replication.primary());
  json.Flag("replicated", replication.replicated());
  json.Objects("replicas", view::EachAsJson(replication.replicas(), ReplicaJson));
  if (!replication.machines().empty())
    json.Objects("machines", view::EachAsJson(replication.machines(), MachineJson));
  return json;
}

void PrintReplication(const admin::ReplicationStatus& replication) {
  Print(view::Printable(absl::StrCat("active broker on ", replication.active_broker(), ", database primary ",
                                     replication.primary(), ", commits are ",
                                     replication.replicated() ? "replicated" : "not replicated")));
  for (const auto& replica : replication.replicas()) Print(view::Printable(ReplicaLine(replica)));
  for (const auto& machine : replication.machines()) Print(view::Printable(MachineLine(machine)));
}

}  // namespace waybill::cli
