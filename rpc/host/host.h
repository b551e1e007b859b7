#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "rpc/common/control_requests.h"
#include "rpc/host/delivery_queue.h"
#include "rpc/host/stream_handlers.h"
#include "waybill/received.h"

namespace waybill::internal {

// The receiving side of a connection: what it offers to handle, and the threads that do. Thread-safe.
class Host {
 public:
  // It must finish the invocation, now or later.
  using Handler = std::function<void(const std::shared_ptr<Invocation>&)>;
  using RawHandler = std::function<absl::StatusOr<std::string>(Context&, const std::string& payload)>;

  Host(const ClientOptions& options, ControlRequests& control, std::shared_ptr<Flusher> flusher);

  DeliveryQueue& deliveries() { return *deliveries_; }
  StreamHandlers& stream_handlers() { return stream_handlers_; }
  bool has_sent_outcomes() const { return deliveries_->has_sent_outcomes(); }

  // Makes the offer and starts the workers. After a refusal it may be called again.
  absl::Status Serve(wire::Offer offer, Handler handler);
  absl::Status ServeRaw(RawHandler handler);
  absl::StatusOr<Received> Receive(absl::Duration timeout);
  void SetSendOnly(bool send_only);

  // For the I/O thread. Returns whether more may be waiting.
  bool RunInlineHandlers();

  // Takes no more work, and waits for the outcomes of what has started.
  bool Drain(Clock::time_point deadline);
  // Waits for the workers, once the delivery queue is closed.
  void Join();

 private:
  absl::Status SendOffer(absl::Duration timeout);
  absl::Status BecomeReceiver(absl::Duration timeout);
  void Work();

  const ClientOptions& options_;
  ControlRequests& control_;
  const std::shared_ptr<Flusher> flusher_;
  const std::shared_ptr<DeliveryQueue> deliveries_;
  StreamHandlers stream_handlers_{*deliveries_, control_.async(), options_.max_streams};

  std::mutex mutex_;
  std::optional<wire::Offer> offer_;
  bool send_only_;
  // Set once, before the workers start.
  Handler handler_;
  std::vector<std::thread> workers_;
  std::atomic<bool> serves_inline_ = false;
};

}  // namespace waybill::internal
