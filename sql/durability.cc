#include "sql/durability.h"

#include <chrono>
#include <map>
#include <thread>

#include "absl/strings/str_cat.h"

namespace waybill::sql {
namespace {

using Variables = std::map<std::string, std::string>;
using Warnings = std::vector<std::string>;

constexpr int64_t kDayMs = int64_t{24} * 3600 * 1000;
constexpr std::chrono::milliseconds kFlushPollInterval{20};
constexpr std::chrono::seconds kFlushTimeout{30};
constexpr const char* kPowerCut = ", so a power cut can lose accepted messages";
constexpr const char* kFailover = ", so promoting a replica can lose accepted messages";

absl::StatusOr<Variables> ReadVariables(Connection& session, const char* query) {
  const absl::StatusOr<Rows> rows = session.Query(query);
  if (!rows.ok()) return rows.status();
  Variables settings;
  for (const Row& row : *rows) settings[row[0].value_or("")] = row[1].value_or("");
  return settings;
}

absl::StatusOr<Warnings> ConfigurePostgres(Connection& session, bool may_fail_over) {
  absl::StatusOr<Variables> read = ReadVariables(
      session,
      "SELECT name::text, setting FROM pg_settings"
      " WHERE name IN ('fsync', 'full_page_writes', 'synchronous_commit', 'synchronous_standby_names')"
      " UNION ALL SELECT 'replicas', count(*)::text FROM pg_stat_replication");
  if (!read.ok()) return read.status();
  Variables& settings = *read;
  Warnings warnings;
  for (const char* name : {"fsync", "full_page_writes"}) {
    if (settings[name] != "on") warnings.push_back(absl::StrCat(name, " is off", kPowerCut));
  }
  if (settings["synchronous_standby_names"].empty() && (may_fail_over || settings["replicas"] != "0"))
    warnings.push_back(absl::StrCat("synchronous_standby_names is empty", kFailover));

  const std::string& level = settings["synchronous_commit"];
  if (level != "on" && level != "remote_apply") {
    warnings.push_back(
        absl::StrCat("synchronous_commit is ", level, ", which can lose commits; Waybill's session uses on"));
  }
  // Set in any case, so that a reload of the server's configuration cannot lower it.
  absl::Status set = session.Execute(level == "remote_apply" ? "SET synchronous_commit = remote_apply"
                                                             : "SET synchronous_commit = on");
  if (!set.ok()) return set;
  return warnings;
}

void WarnOfSemiSync(Variables& settings, Warnings& warnings) {
  // MySQL says "source" where MariaDB says "master".
  const std::string prefix =
      settings.contains("rpl_semi_sync_source_enabled") ? "rpl_semi_sync_source_" : "rpl_semi_sync_master_";
  if (settings[prefix + "enabled"] != "ON") return warnings.push_back(prefix + "enabled is off" + kFailover);
  if (settings[prefix + "wait_point"] != "AFTER_SYNC")
    warnings.push_back(prefix + "wait_point is not AFTER_SYNC" + kFailover);
  for (const char* name : {"wait_no_slave", "wait_no_replica"}) {
    if (settings[prefix + name] == "OFF") warnings.push_back(prefix + name + " is off" + kFailover);
  }
  if (IntegerOf(settings[prefix + "timeout"]).value_or(kDayMs) < kDayMs)
    warnings.push_back(prefix + "timeout soon lets commits go on without a replica" + kFailover);
}

bool FlushesAtCommit(const std::string& setting) { return setting == "1" || setting == "3"; }

absl::StatusOr<Warnings> CheckMySql(Connection& session, bool may_fail_over) {
  absl::StatusOr<Variables> read =
      ReadVariables(session,
                    "SHOW GLOBAL VARIABLES WHERE variable_name LIKE 'rpl_semi_sync%' OR variable_name IN"
                    " ('innodb_flush_log_at_trx_commit', 'log_bin', 'sync_binlog')");
  if (!read.ok()) return read.status();
  Variables& settings = *read;
  Warnings warnings;
  if (const std::string& flush = settings["innodb_flush_log_at_trx_commit"]; !FlushesAtCommit(flush))
    warnings.push_back(absl::StrCat("innodb_flush_log_at_trx_commit is ", flush, kPowerCut));
  if (settings["log_bin"] == "ON" && settings["sync_binlog"] != "1")
    warnings.push_back(absl::StrCat("sync_binlog is ", settings["sync_binlog"], kPowerCut));
  if (may_fail_over || settings["log_bin"] == "ON") WarnOfSemiSync(settings, warnings);
  return warnings;
}

// Positions in InnoDB's redo log.
struct LogPositions {
  int64_t written;
  int64_t flushed;
};

// MariaDB has the first two names, and MySQL the others from 8.0.30 on. Without them both positions are 0.
absl::StatusOr<LogPositions> ReadLogPositions(Connection& session) {
  absl::StatusOr<Variables> read =
      ReadVariables(session,
                    "SHOW GLOBAL STATUS WHERE variable_name IN ('Innodb_lsn_current', 'Innodb_lsn_flushed',"
                    " 'Innodb_redo_log_current_lsn', 'Innodb_redo_log_flushed_to_disk_lsn')");
  if (!read.ok()) return read.status();
  const auto position = [&](const char* mariadb, const char* mysql) {
    return IntegerOf((*read)[read->contains(mariadb) ? mariadb : mysql]).value_or(0);
  };
  return LogPositions{.written = position("Innodb_lsn_current", "Innodb_redo_log_current_lsn"),
                      .flushed = position("Innodb_lsn_flushed", "Innodb_redo_log_flushed_to_disk_lsn")};
}

}  // namespace

absl::StatusOr<Warnings> RequireDurableCommits(Connection& session, bool may_fail_over) {
  if (session.dialect() == Dialect::kPostgres) return ConfigurePostgres(session, may_fail_over);
  if (session.dialect() == Dialect::kMySql) return CheckMySql(session, may_fail_over);
  if (session.dialect() != Dialect::kSqlite) return Warnings();
  // With a rollback journal, FULL would not sync the journal's removal, which is the commit.
  if (absl::Status set = session.Execute("PRAGMA synchronous = EXTRA"); !set.ok()) return set;
  return Warnings();
}

absl::Status AwaitLogFlush(Connection& session) {
  if (session.dialect() != Dialect::kMySql) return absl::OkStatus();
  const absl::StatusOr<Rows> setting = session.Query("SELECT @@innodb_flush_log_at_trx_commit");
  if (!setting.ok() || FlushesAtCommit(setting->at(0)[0].value_or(""))) return setting.status();
  const auto deadline = std::chrono::steady_clock::now() + kFlushTimeout;
  const absl::StatusOr<LogPositions> at_commit = ReadLogPositions(session);
  absl::StatusOr<LogPositions> now = at_commit;
  while (now.ok() && now->flushed < at_commit->written) {
    if (std::chrono::steady_clock::now() >= deadline)
      return absl::UnavailableError(
          "the server does not flush its log; set innodb_flush_log_at_trx_commit = 1");
    std::this_thread::sleep_for(kFlushPollInterval);
    now = ReadLogPositions(session);
  }
  return now.status();
}

}  // namespace waybill::sql
