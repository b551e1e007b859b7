// Requests and responses as plain values, so that the routes need neither sockets nor Boost.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "broker/gateways/http/target.h"

namespace waybill::http {

class ResponseStream;

struct Request {
  // The value of the first header with that name. Empty if there is none.
  std::string_view Header(const std::string& name) const {
    const auto first = headers.lower_bound(name);
    return first != headers.end() && first->first == name ? std::string_view(first->second) : "";
  }

  std::string method{};
  Target target{};
  // Names are in lower case. If the target is an absolute URL, "host" is that URL's authority.
  std::multimap<std::string, std::string> headers{};
  // Set from the head, before any of the body has arrived.
  bool has_body = false;
  std::string body{};
  // The waybill:// name in the client's verified certificate.
  std::string certified_name{};
};

struct Response {
  int status = 200;
  std::string content_type{};
  std::string body{};
  // They are not escaped, so they must not hold a client's text.
  std::vector<std::pair<std::string, std::string>> headers{};
  // If set, it takes the place of `body`. It must come from ResponseStream::ForConnection().
  std::shared_ptr<ResponseStream> stream{};
};

// Sends the response to one request. Thread-safe; it may outlive the listener.
class ResponseWriter {
 public:
  virtual ~ResponseWriter() = default;

  // Only the first response is sent.
  virtual void Write(Response response) = 0;
  // Runs `on_timeout` if there is no response after `timeout`, or sooner if the client leaves or the listener
  // stops. It runs on the listener's thread, must not block, and must lead to a response.
  virtual void SetTimeout(std::chrono::milliseconds timeout, std::function<void()> on_timeout) = 0;
};

}  // namespace waybill::http
