#include "broker/gateways/endpoints/http_client.h"

#include <curl/curl.h>

#include <new>
#include <utility>

namespace waybill::endpoints {
namespace {

// Past this many, libcurl closes the connection that has been idle longest.
constexpr long kMaxKeptConnections = 1024;
constexpr absl::Duration kAddressMaxAge = absl::Seconds(60);
// A host that could not be reached may have moved.
constexpr absl::Duration kProbeAddressMaxAge = absl::Seconds(1);

}  // namespace

HttpClient::HttpClient(EventLoop& loop) : loop_(loop), resolver_(loop), timer_(loop) {
  [[maybe_unused]] static const CURLcode once = curl_global_init(CURL_GLOBAL_DEFAULT);
  multi_ = curl_multi_init();
  if (multi_ == nullptr) throw std::bad_alloc();
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, OnSocketChanged);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, OnTimeoutChanged);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS, kMaxKeptConnections);
  // Requests that shared an HTTP/2 connection would also share its stalls and its end.
  curl_multi_setopt(multi_, CURLMOPT_PIPELINING, static_cast<long>(CURLPIPE_NOTHING));
}

HttpClient::~HttpClient() {
  for (const auto& [handle, id] : running_) curl_multi_remove_handle(multi_, handle);
  pending_.clear();
  curl_multi_cleanup(multi_);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): try_emplace() moves both.
Cancel HttpClient::Start(HttpRequest request, Callback done) {
  const uint64_t id = ++last_id_;
  const absl::Duration max_age = request.connect_only ? kProbeAddressMaxAge : kAddressMaxAge;
  Pending& pending = pending_.try_emplace(id, loop_, std::move(request), std::move(done)).first->second;
  if (const std::string& name = pending.transfer.host_name(); name.empty()) {
    loop_.Post([this, id] { OnResolved(id, Resolver::Addresses()); });
  } else {
    pending.timer.Set(pending.transfer.ConnectTimeLeft(), [this, id, name] {
      Finish(id, absl::DeadlineExceededError("the lookup of the host " + name + " timed out"));
    });
    resolver_.Resolve(name, max_age, [this, id](const auto& addresses) { OnResolved(id, addresses); });
  }
  return [this, id] {
    loop_.Post([this, id] { Finish(id, absl::CancelledError("the request was cancelled")); });
  };
}

void HttpClient::OnResolved(uint64_t id, const absl::StatusOr<Resolver::Addresses>& addresses) {
  const auto found = pending_.find(id);
  if (found == pending_.end()) return;
  if (!addresses.ok()) return Finish(id, addresses.status());
  found->second.timer.Clear();
  CURL* handle = found->second.transfer.Prepare(*addresses);
  if (const CURLMcode code = curl_multi_add_handle(multi_, handle); code != CURLM_OK)
    return Finish(id, absl::UnavailableError(curl_multi_strerror(code)));
  running_[handle] = id;
}

void HttpClient::Finish(uint64_t id, absl::Status error) {
  const auto finished = pending_.extract(id);
  if (!finished) return;
  HttpTransfer& transfer = finished.mapped().transfer;
  if (running_.erase(transfer.handle()) > 0) curl_multi_remove_handle(multi_, transfer.handle());
  finished.mapped().done(transfer.TakeResult(std::move(error)));
}

void HttpClient::Perform(int socket, int events) {
  int count = 0;
  curl_multi_socket_action(multi_, socket, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(multi_, &count)) {
    const uint64_t id = running_.at(message->easy_handle);
    Pending& pending = pending_.at(id);
    const absl::Duration wait = pending.transfer.TimeToAwaitRefusal();
    if (message->data.result != CURLE_OK || wait == absl::ZeroDuration()) {
      Finish(id, pending.transfer.StatusOf(message->data.result));
    } else {
      pending.timer.Set(wait, [this, id] { Finish(id, pending_.at(id).transfer.CheckNotRefused()); });
    }
  }
}

int HttpClient::OnSocketChanged(void* /*easy*/, int socket, int interest, void* self, void* /*socket_data*/) {
  HttpClient& client = *static_cast<HttpClient*>(self);
  if (interest == CURL_POLL_REMOVE) {
    client.sockets_.erase(socket);
    return 0;
  }
  const auto on_ready = [&client, socket](SocketWatcher::Direction direction) {
    client.Perform(socket, direction == SocketWatcher::Direction::kRead ? CURL_CSELECT_IN : CURL_CSELECT_OUT);
  };
  client.sockets_.try_emplace(socket, client.loop_, socket, on_ready)
      .first->second.Watch((interest & CURL_POLL_IN) != 0, (interest & CURL_POLL_OUT) != 0);
  return 0;
}

int HttpClient::OnTimeoutChanged(void* /*multi*/, long milliseconds, void* self) {
  HttpClient& client = *static_cast<HttpClient*>(self);
  if (milliseconds < 0) {
    client.timer_.Clear();
  } else {
    client.timer_.Set(absl::Milliseconds(milliseconds),
                      [&client] { client.Perform(CURL_SOCKET_TIMEOUT, 0); });
  }
  return 0;
}

}  // namespace waybill::endpoints
