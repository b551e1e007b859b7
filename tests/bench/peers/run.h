// One run of one workload on one system.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace waybill::peers {

using Words = std::vector<std::string>;

// Returns the command's standard output, and throws if it fails.
std::string OutputOf(const Words& command);

// Counts the CPU time of the whole machine, so that the kernel's work for the disk counts too, and that of
// the Waybill broker's event loop.
class Run {
 public:
  // It starts once the last run's writes are out.
  Run(std::string workload, std::string system, pid_t broker);

  // Leaves out what has been used so far.
  void RestartCounting();

  // Waits for the work that the run leaves behind, and prints a line of JSON. `result` is an object like that
  // of `waybill bench`.
  void Finish(const std::string& result) const;

 private:
  const std::string workload_;
  const std::string system_;
  const pid_t broker_;
  double machine_seconds_ = 0;
  double loop_seconds_ = 0;
};

}  // namespace waybill::peers
