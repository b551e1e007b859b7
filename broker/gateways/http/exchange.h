// HTTP as plain values, so that only the listener knows of sockets.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waybill::http {

struct Request {
  // The first header of that name, or nothing.
  std::string_view Header(const std::string& name) const {
    const auto first = headers.lower_bound(name);
    return first != headers.end() && first->first == name ? std::string_view(first->second) : "";
  }

  std::string method{};
  // The path and the query, as they were sent.
  std::string target{};
  // Names are in lower case.
  std::multimap<std::string, std::string> headers{};
  // Known from the head, before any of the body is here.
  bool has_body = false;
  std::string body{};
  // The waybill:// name in the client's verified certificate.
  std::string certified_name{};
};

struct Response {
  int status = 200;
  std::string content_type{};
  std::string body{};
  // Never a client's own text.
  std::vector<std::pair<std::string, std::string>> headers{};
};

// The way back to one request's client. Thread-safe; it may outlive the listener.
class Exchange {
 public:
  virtual ~Exchange() = default;

  // Once.
  virtual void Respond(Response response) = 0;
  // Unless there is a response by then, runs `give_up` after `patience`, or sooner if the client leaves or
  // the listener stops. That runs on the listener's thread, must not block, and must lead to a response.
  virtual void GiveUpAfter(std::chrono::milliseconds patience, std::function<void()> give_up) = 0;
};

}  // namespace waybill::http
