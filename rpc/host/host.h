#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "rpc/client/questions.h"
#include "rpc/host/inbox.h"
#include "waybill/client.h"

namespace waybill::internal {

// The receiving side of a connection: what it offers to handle, and the threads that do. Thread-safe.
class Host {
 public:
  // Must see to it that the job is finished, now or later.
  using Handler = std::function<void(const std::shared_ptr<Job>&)>;

  Host(const ClientOptions& options, Questions& questions, std::shared_ptr<transport::Waker> waker);

  Inbox& inbox() { return *inbox_; }
  bool has_answered() const { return inbox_->has_answered(); }

  // Makes the offer and starts the workers. After a refusal it may be called again.
  absl::Status Serve(wire::Offer offer, Handler handler);
  absl::Status ServeRaw(Client::MessageHandler handler);
  absl::StatusOr<Received> Receive(absl::Duration timeout);
  void SetSendOnly(bool send_only);

  // Takes no more work, and waits for the outcomes of what has started.
  bool Drain(Clock::time_point deadline);
  // Waits for the workers, once the inbox is closed.
  void Join();

 private:
  absl::Status Announce(absl::Duration timeout);
  absl::Status BecomeReceiver(absl::Duration timeout);
  void Work();

  const ClientOptions& options_;
  Questions& questions_;
  const std::shared_ptr<Inbox> inbox_;

  std::mutex mutex_;
  std::optional<wire::Offer> offer_;
  bool send_only_;
  // Set once, before the workers start.
  Handler handler_;
  std::vector<std::thread> workers_;
};

}  // namespace waybill::internal
