#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "broker/gateways/endpoints/event_loop.h"
#include "broker/gateways/endpoints/http_transfer.h"
#include "broker/gateways/endpoints/resolver.h"

namespace waybill::endpoints {

// Runs the requests of all webhooks on one libcurl multi handle, which keeps connections between requests.
class HttpClient {
 public:
  using Callback = std::function<void(HttpResult)>;

  explicit HttpClient(EventLoop& loop);
  // Ends the requests under way without their callbacks. The loop must have stopped.
  ~HttpClient();

  // Calls `done` later.
  Cancel Start(HttpRequest request, Callback done);

 private:
  struct Pending {
    Pending(EventLoop& loop, HttpRequest request, Callback callback)
        : transfer(std::move(request)), done(std::move(callback)), timer(loop) {}

    HttpTransfer transfer;
    Callback done;
    // Limits the lookup, and later waits for a refusal of the client certificate.
    Timer timer;
  };

  void OnResolved(uint64_t id, const absl::StatusOr<Resolver::Addresses>& addresses);
  void Finish(uint64_t id, absl::Status error);
  // Lets libcurl act on a socket that is ready, or on its timeouts.
  void Perform(int socket, int events);

  static int OnSocketChanged(void* easy, int socket, int interest, void* self, void* socket_data);
  static int OnTimeoutChanged(void* multi, long milliseconds, void* self);

  EventLoop& loop_;
  Resolver resolver_;
  Timer timer_;
  std::map<int, SocketWatcher> sockets_;
  uint64_t last_id_ = 0;
  std::map<uint64_t, Pending> pending_;
  // The id of each easy handle that is in the multi handle.
  std::map<void*, uint64_t> running_;
  void* multi_;
};

}  // namespace waybill::endpoints
