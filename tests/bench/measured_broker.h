#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <string>
#include <string_view>

#include "tests/bench/report.h"
#include "tests/bench/trial.h"
#include "tests/bench/usage_monitor.h"
#include "tests/support/broker_process.h"
#include "waybill/admin.h"
#include "waybill/client.h"

namespace waybill::bench {

// One broker's process, a client that sends to it, and what is measured of it.
class MeasuredBroker {
 public:
  static constexpr const char* kQueue = "Backlog";

  // `config` is the text of the broker's configuration file.
  explicit MeasuredBroker(std::string_view config = {});

  const Client& client() const { return client_; }
  Client Connect(std::string_view application) const;
  admin::NodeStatus Status() const;
  admin::ApplicationStatus QueueStatus() const { return Status().applications().at(0); }

  // They do not compress.
  std::string RandomBytes(size_t size);
  // Sends random bytes to kQueue. It waits only while many sends are unconfirmed.
  void Send(const CallOptions& options = {}, size_t size = 256);
  void AwaitSent();
  void AwaitEmpty() const;
  // Waits until flushes and compactions have ended, which shows as a store whose size no longer changes.
  void AwaitStoreIdle() const;

  // Reports the store's size, kills the broker with SIGKILL, and times it until it answers again.
  void CrashAndRestart();

  uint64_t StoreBytes() const { return FolderBytes(data_folder_); }
  // The peaks of memory and threads include the time before a restart.
  Usage usage() const;
  void ResetPeakStoreBytes() { monitor_->ResetPeakStoreBytes(); }

  Report& report() { return report_; }
  // Waits for an empty queue and an idle store, and adds the store's size and the peak memory to the report.
  Report Finish();

 private:
  test_support::BrokerProcess process_;
  const std::string data_folder_ = process_.folder().PathOf("waybill-data");
  std::optional<UsageMonitor> monitor_{std::in_place, process_.process().pid(), data_folder_};
  Client client_;
  std::mt19937_64 random_;
  std::deque<Call<std::string>> unconfirmed_;
  Usage before_restart_;
  Report report_;
};

}  // namespace waybill::bench
