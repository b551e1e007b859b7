#include "broker/storage/store/sql/replication.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string>

namespace waybill::store {
namespace {

// Gives one row for each replica, or one without a name. A running pg_basebackup is no replica.
constexpr const char* kReplicationQuery =
    "SELECT (current_setting('synchronous_standby_names') <> '')::int, application_name,"
    " (sync_state IN ('sync', 'quorum'))::int, pg_wal_lsn_diff(pg_current_wal_flush_lsn(), flush_lsn)::bigint"
    " FROM (SELECT 1) one LEFT JOIN pg_stat_replication ON state IS DISTINCT FROM 'backup'"
    " ORDER BY application_name LIMIT 100";

std::string OwnHostName() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// The HOST:PORT of postgresql://USER@HOST:PORT/DATABASE. An ODBC string stays as it is.
std::string AddressIn(const std::string& server_name) {
  const size_t scheme_end = server_name.find("://");
  if (scheme_end == std::string::npos) return server_name;
  const size_t at = server_name.rfind('@');
  const size_t start = at == std::string::npos ? scheme_end + 3 : at + 1;
  return server_name.substr(start, server_name.find('/', start) - start);
}

}  // namespace

absl::StatusOr<Replication> ReadReplication(sql::Connection& session) {
  const absl::StatusOr<sql::Rows> rows = session.Query(kReplicationQuery);
  if (!rows.ok()) return rows.status();
  Replication replication{.active_broker = OwnHostName(),
                          .primary = AddressIn(session.server_name()),
                          .replicated = rows->at(0)[0] == "1",
                          .replicas = {}};
  for (const sql::Row& row : *rows) {
    if (!row[1]) continue;
    Replication::Replica& replica = replication.replicas.emplace_back();
    replica.name = *row[1];
    if (row[2]) replica.synchronous = *row[2] == "1";
    if (const std::optional<int64_t> lag = sql::IntegerOf(row[3])) replica.lag_bytes = *lag > 0 ? *lag : 0;
  }
  return replication;
}

absl::StatusOr<bool> HasMachineReports(sql::Connection& session) {
  const absl::StatusOr<sql::Rows> rows = session.Query("SELECT to_regclass('waybill_machines')::text");
  if (!rows.ok()) return rows.status();
  return rows->at(0)[0].has_value();
}

absl::StatusOr<std::vector<Replication::Machine>> ReadMachineReports(sql::Connection& session) {
  const absl::StatusOr<sql::Rows> rows = session.Query(
      "SELECT name, disk_free_bytes, certificate_expires_at_ms FROM waybill_machines ORDER BY name LIMIT "
      "100");
  if (!rows.ok()) return rows.status();
  std::vector<Replication::Machine> machines;
  for (const sql::Row& row : *rows) {
    Replication::Machine& machine = machines.emplace_back();
    machine.name = row[0].value_or("");
    if (const std::optional<int64_t> room = sql::IntegerOf(row[1]))
      machine.disk_free_bytes = static_cast<uint64_t>(std::max<int64_t>(*room, 0));
    machine.certificate_expires_at_ms = sql::IntegerOf(row[2]).value_or(0);
  }
  return machines;
}

std::optional<uint64_t> LeastFreeBytes(const Replication& replication) {
  std::optional<uint64_t> least;
  for (const Replication::Machine& machine : replication.machines) {
    if (machine.disk_free_bytes) least = std::min(least.value_or(UINT64_MAX), *machine.disk_free_bytes);
  }
  return least;
}

}  // namespace waybill::store
