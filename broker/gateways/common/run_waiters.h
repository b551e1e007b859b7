// Waits for runs of workflows by their keys, without a thread for each wait.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "broker/gateways/common/client_pool.h"
#include "waybill/workflow.pb.h"

namespace waybill::gateway {

struct RunQuery {
  ClientPool::Lease client{};
  // The node that has the run.
  std::string node{};
  wire::RunSelection selection{};
  // Whether to wait until a run exists and has ended. Otherwise the first answer counts.
  bool awaits_end = false;
};

// Thread-safe. It has a thread for each node that it is asking, so a silent node delays only its own runs.
class RunWaiters {
 public:
  // Gets the run as it was last seen. It is called once, on any thread, and must not wait for anything.
  using Callback = std::function<void(const absl::StatusOr<wire::RunReport>&)>;

  // Destroying it ends the wait without the callback. It must not outlive the RunWaiters.
  class Wait {
   public:
    virtual ~Wait() = default;
    // Calls the callback now, unless that has happened.
    virtual void Finish() = 0;
  };

  RunWaiters() = default;
  RunWaiters(const RunWaiters&) = delete;
  RunWaiters& operator=(const RunWaiters&) = delete;
  ~RunWaiters();

  std::shared_ptr<Wait> Start(RunQuery query, Callback callback);

 private:
  class NodeThread;
  class PollingWait;

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<NodeThread>> threads_;
};

}  // namespace waybill::gateway
