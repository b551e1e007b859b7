#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/gateways/endpoints/event_loop.h"
#include "broker/gateways/endpoints/headers.h"

struct curl_slist;

namespace waybill::endpoints {

struct HttpRequest {
  std::string url{};
  // The file of certificates to trust, or empty for the system's.
  std::string authority{};
  // The files of the client certificate and its key, or empty.
  std::string certificate{};
  std::string key{};
  absl::Duration timeout{};
  // Opens a new connection, with the TLS handshake if there is one, and sends nothing.
  bool connect_only = false;
  HeaderList headers{};
  std::string body{};
  size_t max_response_bytes = 0;
};

struct HttpResult {
  // Some of the request may have left.
  bool sent = false;
  // Why the transfer ended before the response did.
  absl::Status error{};
  // Zero if no response began.
  int status = 0;
  absl::Duration retry_after{};
  std::string body{};
  bool body_too_long = false;
};

// One POST, as a libcurl easy handle. It follows no redirect, uses no proxy, verifies TLS and is never sent
// twice.
class HttpTransfer {
 public:
  // The request's timeout counts from here.
  explicit HttpTransfer(HttpRequest request);
  HttpTransfer(const HttpTransfer&) = delete;
  HttpTransfer& operator=(const HttpTransfer&) = delete;

  // Empty if the URL's host needs no lookup.
  const std::string& host_name() const { return host_name_; }
  absl::Duration ConnectTimeLeft() const;

  // Gives the handle, ready to start. `addresses` are those of host_name().
  void* Prepare(const std::vector<std::string>& addresses);
  void* handle() const { return handle_.get(); }

  // The status for the CURLcode with which the transfer has ended.
  absl::Status StatusOf(int code) const;
  // In TLS 1.3 the client's handshake is over before the server has checked its certificate. So after a
  // connect_only transfer that has shown one, wait this long and then check. Zero for any other transfer.
  absl::Duration TimeToAwaitRefusal() const;
  absl::Status CheckNotRefused() const;
  HttpResult TakeResult(absl::Status error);

 private:
  using StringList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

  static StringList ToStringList(const std::vector<std::string>& lines);
  static int OnConnected(void* self, char*, char*, int, int);
  static size_t OnBody(char* data, size_t, size_t size, void* self);

  void ParseUrl();
  void SetTlsOptions();
  void SetPostOptions();

  const HttpRequest request_;
  const Clock::time_point started_ = Clock::now();
  std::string host_name_;
  std::string port_;
  HttpResult result_;
  bool refused_repeat_ = false;
  // libcurl's CURL_ERROR_SIZE.
  std::array<char, 256> error_text_{};
  StringList header_lines_ = ToStringList({});
  StringList address_lines_ = ToStringList({});
  // Last, since it points to the others.
  const std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace waybill::endpoints
