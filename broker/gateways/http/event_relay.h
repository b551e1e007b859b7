#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "broker/gateways/http/event_stream.h"
#include "broker/gateways/http/request_context.h"

namespace waybill::http {

// Feeds a response from a source, on a worker, while the response has room. The response's callbacks own it,
// so a client that leaves destroys it, and with it the source.
class EventRelay : public std::enable_shared_from_this<EventRelay> {
 public:
  EventRelay(const RequestContext& context, std::string worker_group, std::shared_ptr<EventStream> events)
      : client_(context.client),
        server_(context.server),
        worker_group_(std::move(worker_group)),
        events_(std::move(events)) {}
  virtual ~EventRelay() = default;

 protected:
  const Client& client() const { return client_; }
  EventStream& events() const { return *events_; }

  // For the source to call when it has something new. It takes no share in this object, since the source's
  // callback must not destroy the source.
  std::function<void()> Waker() {
    return [this] { Wake(); };
  }
  // Call it once the source is there.
  void Begin();

 private:
  // Sends one event, or ends the response. Returns false if there is no more to do for now. It is called by
  // one thread at a time.
  virtual bool RelayNext() = 0;

  void Wake();
  void TakeTurn();

  const Client client_;
  const std::shared_ptr<ServerState> server_;
  const std::string worker_group_;
  const std::shared_ptr<EventStream> events_;
  // Also set until Begin().
  std::atomic<bool> is_turn_posted_ = true;
  std::mutex mutex_;
};

}  // namespace waybill::http
