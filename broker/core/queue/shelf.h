#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "broker/core/commons.h"
#include "broker/core/cursor.h"
#include "broker/storage/records/reading.h"
#include "broker/storage/records/run_writer.h"

namespace waybill::core {

// The record on disk that holds messages which are in memory too.
struct Home {
  std::string location;
  std::vector<std::string> index_keys;
  size_t remaining = 0;
  std::vector<uint64_t> settled;
  bool has_settled_record = false;
  bool changed = false;
};

// One queue's messages on disk: the runs that make its backlog, and single messages set aside. It writes
// and erases them with their indexes, and keeps the cursors by which the queue reads them back.
class Shelf {
 public:
  Shelf(Commons& commons, const std::string& queue, const storage::Queue& saved);

  Cursor& backlog() { return backlog_; }
  Cursor& retrying() { return retrying_; }
  Cursor& delayed() { return delayed_; }
  Cursor& expiring() { return expiring_; }

  // Adds a message to the run of the present commit. If it may stay in memory, returns its home; it may
  // only if `keep` is set and nothing older is on disk alone.
  std::shared_ptr<Home> Append(const storage::Stored& stored, bool keep);
  // Writes a message as a record of its own.
  void Put(const std::string& location, const storage::Stored& stored);

  // Takes a record's messages into memory.
  std::shared_ptr<Home> Adopt(records::Record& record);
  // A message in memory leaves its record, which goes with the last one.
  void Leave(const std::shared_ptr<Home>& home, uint64_t position);
  // Replaces a record that is not in memory by what is now in `record`.
  void Rewrite(const records::Record& record);

  bool IsLoadedRun(const std::string& location) const;
  // Whether every run that was in memory before the last restart has been read again.
  bool recovered() const { return frontier_ >= saved_frontier_ || backlog_.exhausted(); }

  // Writes what has gathered, and notes where the backlog stands.
  void Seal(storage::Queue& record);

 private:
  void CloseRun();
  std::vector<std::string> Write(records::RunWriter& writer, const std::string& location);
  void Erase(const Home& home);

  Commons& commons_;
  const std::string& queue_;
  Cursor backlog_;
  Cursor retrying_;
  Cursor delayed_;
  Cursor expiring_;

  // Runs that start below the frontier are in memory or gone.
  uint64_t frontier_;
  const uint64_t saved_frontier_;
  std::set<uint64_t> loaded_runs_;
  std::vector<std::shared_ptr<Home>> changed_;

  records::RunWriter open_run_;
  std::string open_location_;
  // Null if the open run goes to disk alone.
  std::shared_ptr<Home> open_home_;
};

}  // namespace waybill::core
