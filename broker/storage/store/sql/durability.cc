#include "broker/storage/store/sql/durability.h"

#include <map>

#include "absl/strings/str_cat.h"

namespace waybill::store {
namespace {

using Settings = std::map<std::string, std::string>;
using Warnings = std::vector<std::string>;

constexpr int64_t kDayMs = int64_t{24} * 3600 * 1000;
constexpr const char* kPowerCut = ", so a power cut can lose accepted messages";
constexpr const char* kFailover = ", so promoting a replica can lose accepted messages";

absl::StatusOr<Settings> Read(sql::Connection& session, const char* query) {
  const absl::StatusOr<sql::Rows> rows = session.Query(query);
  if (!rows.ok()) return rows.status();
  Settings settings;
  for (const sql::Row& row : *rows) settings[row[0].value_or("")] = row[1].value_or("");
  return settings;
}

absl::StatusOr<Warnings> SecurePostgres(sql::Connection& session, bool may_fail_over) {
  absl::StatusOr<Settings> read =
      Read(session,
           "SELECT name::text, setting FROM pg_settings"
           " WHERE name IN ('fsync', 'full_page_writes', 'synchronous_commit', 'synchronous_standby_names')"
           " UNION ALL SELECT 'replicas', count(*)::text FROM pg_stat_replication");
  if (!read.ok()) return read.status();
  Settings& settings = *read;
  Warnings warnings;
  for (const char* name : {"fsync", "full_page_writes"}) {
    if (settings[name] != "on") warnings.push_back(absl::StrCat(name, " is off", kPowerCut));
  }
  if (settings["synchronous_standby_names"].empty() && (may_fail_over || settings["replicas"] != "0"))
    warnings.push_back(absl::StrCat("synchronous_standby_names is empty", kFailover));

  const std::string& level = settings["synchronous_commit"];
  if (level != "on" && level != "remote_apply") {
    warnings.push_back(absl::StrCat("synchronous_commit is ", level,
                                    ", which can lose commits; the broker's session uses on"));
  }
  // Set in any case, so that a reload of the server's configuration cannot lower it.
  absl::Status set = session.Execute(level == "remote_apply" ? "SET synchronous_commit = remote_apply"
                                                             : "SET synchronous_commit = on");
  // Only a warning tells that a commit has stopped waiting for its replica.
  set.Update(session.Execute("SET client_min_messages = warning"));
  if (!set.ok()) return set;
  return warnings;
}

void WarnOfSemiSync(Settings& settings, Warnings& warnings) {
  // MySQL has renamed them.
  const std::string prefix =
      settings.contains("rpl_semi_sync_source_enabled") ? "rpl_semi_sync_source_" : "rpl_semi_sync_master_";
  if (settings[prefix + "enabled"] != "ON") return warnings.push_back(prefix + "enabled is off" + kFailover);
  if (settings[prefix + "wait_point"] != "AFTER_SYNC")
    warnings.push_back(prefix + "wait_point is not AFTER_SYNC" + kFailover);
  for (const char* name : {"wait_no_slave", "wait_no_replica"}) {
    if (settings[prefix + name] == "OFF") warnings.push_back(prefix + name + " is off" + kFailover);
  }
  if (sql::IntegerOf(settings[prefix + "timeout"]).value_or(kDayMs) < kDayMs)
    warnings.push_back(prefix + "timeout soon lets commits go on without a replica" + kFailover);
}

absl::StatusOr<Warnings> SecureMySql(sql::Connection& session, bool may_fail_over) {
  absl::StatusOr<Settings> read =
      Read(session,
           "SHOW GLOBAL VARIABLES WHERE variable_name LIKE 'rpl_semi_sync%' OR variable_name IN"
           " ('innodb_flush_log_at_trx_commit', 'log_bin', 'sync_binlog')");
  if (!read.ok()) return read.status();
  Settings& settings = *read;
  Warnings warnings;
  if (const std::string& flush = settings["innodb_flush_log_at_trx_commit"]; flush != "1" && flush != "3")
    warnings.push_back(absl::StrCat("innodb_flush_log_at_trx_commit is ", flush, kPowerCut));
  if (settings["log_bin"] == "ON" && settings["sync_binlog"] != "1")
    warnings.push_back(absl::StrCat("sync_binlog is ", settings["sync_binlog"], kPowerCut));
  if (may_fail_over || settings["log_bin"] == "ON") WarnOfSemiSync(settings, warnings);
  return warnings;
}

}  // namespace

absl::StatusOr<Warnings> SecureCommits(sql::Connection& session, bool may_fail_over) {
  if (session.dialect() == sql::Dialect::kPostgres) return SecurePostgres(session, may_fail_over);
  if (session.dialect() == sql::Dialect::kMySql) return SecureMySql(session, may_fail_over);
  if (absl::Status set = session.Execute("PRAGMA synchronous = FULL"); !set.ok()) return set;
  return Warnings();
}

}  // namespace waybill::store
