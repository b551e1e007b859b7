#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace waybill::repair {

// What a repair has made of one queue. The counts include dead letters.
struct QueueReport {
  uint64_t kept = 0;
  uint64_t lost = 0;
  // False if more may be lost, because the old counters are gone or the kept messages may include ended ones.
  bool lost_is_exact = true;
  // Of the kept messages: those that may have been handled or forwarded before.
  uint64_t may_run_again = 0;
  // Of the kept messages: those that were unconfirmed on a link or have lost their workflow's run, and are
  // dead letters now.
  uint64_t new_dead_letters = 0;
  // Keys that are assumed to be blocked by a dead letter, because their own record is lost.
  uint64_t held_keys = 0;
  // Its counters are lost, and with them whether it was paused.
  bool record_lost = false;
};

// Records other than messages that are gone.
struct Loss {
  // What they held, such as "state".
  std::string kind;
  // The first and the last key that may be affected, made printable. Empty for an open end.
  std::string from;
  std::string to;
  std::string consequence;
};

struct Report {
  std::string node;
  std::string folder;
  // The old folder had an older format.
  bool migrated = false;
  // The damage to the folder's files.
  std::vector<std::string> findings;
  // Whole commits may be missing, which no counter shows.
  bool may_lack_commits = false;
  // Lost values may have been replaced by older ones.
  bool has_older_values = false;
  std::map<std::string, QueueReport> queues;
  std::vector<Loss> losses;
  // Applications that had lost their records, and got empty ones.
  std::vector<std::string> recreated_applications;
  // Clients whose sessions were ended, because their marks may be lost.
  uint64_t ended_sessions = 0;
};

// Printable lines for an operator.
std::vector<std::string> ReportLines(const Report& report);
std::string ReportJson(const Report& report);

}  // namespace waybill::repair
