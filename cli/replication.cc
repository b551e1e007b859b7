#include "cli/replication.h"

#include <string>

#include "absl/strings/str_cat.h"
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

}  // namespace

view::JsonObject ReplicationJson(const admin::ReplicationStatus& replication) {
  view::JsonObject json;
  json.Text("active_broker", replication.active_broker()).Text("primary", replication.primary());
  json.Flag("replicated", replication.replicated());
  json.Objects("replicas", view::EachAsJson(replication.replicas(), ReplicaJson));
  return json;
}

void PrintReplication(const admin::ReplicationStatus& replication) {
  Print(view::Printable(absl::StrCat("active broker on ", replication.active_broker(), ", database primary ",
                                     replication.primary(), ", commits are ",
                                     replication.replicated() ? "replicated" : "not replicated")));
  for (const auto& replica : replication.replicas()) Print(view::Printable(ReplicaLine(replica)));
}

}  // namespace waybill::cli
