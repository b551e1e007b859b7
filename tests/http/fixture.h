#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"

namespace waybill::http_test {

using test_support::BrokerProcess;
using test_support::Eventually;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using Strings = std::vector<std::string>;

// A text as it is, and anything else as JSON, from a path such as "messages 0 id". "(absent)" if there is
// none.
std::string JsonAt(const std::string& json, const std::string& path);

struct Response {
  std::string At(const std::string& path) const { return JsonAt(body, path); }

  // Zero if there was no response; the body then says why.
  int status = 0;
  std::string body{};
  // Names are in lower case.
  std::map<std::string, std::string> headers{};
};

// Whether it is an error of the one shape, with this status and `cause` in its message.
::testing::AssertionResult IsError(const Response& response, int status, const std::string& cause);

// Sends requests with libcurl, on a new connection each time.
struct HttpClient {
  Response Get(const std::string& path, const Strings& headers = {}) const;
  // As JSON, unless a header names another type.
  Response Post(const std::string& path, const std::string& body, Strings headers = {}) const;
  Response Admin(const std::string& request) const { return Post("/api/v1/admin", request); }

  std::string url{};
  // For TLS: the file to trust, and the client's own files without .pem and .key.
  std::string authority{};
  std::string identity{};
};

// A connection on which a test writes the bytes of HTTP itself.
class RawConnection {
 public:
  RawConnection(const std::string& address, std::string_view first_bytes);
  RawConnection(const BrokerProcess& broker, std::string_view first_bytes)
      : RawConnection(broker.http_address(), first_bytes) {}

  bool Send(std::string_view bytes) const { return socket_.Send(bytes); }
  void StopSending() const;
  // Waits for the next response. Its status is zero if the broker closes the connection instead.
  Response ReadResponse();
  // All that arrives until the broker closes the connection.
  std::string ReadToEnd();

 private:
  bool Receive();

  test_support::Descriptor socket_;
  std::string unread_;
};

// The application Bank, running in this process. It hosts bank.proto, and subscribes to cards.* for
// bank.Card.
class Bank {
 public:
  explicit Bank(const BrokerProcess& broker);
  ~Bank();

  // Waits until handlers have been called that often, and gives what each call got.
  Strings AwaitCalls(size_t count) const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

class HttpTest : public ::testing::Test {
 protected:
  explicit HttpTest(std::string_view config = {}) : broker_(config) {}

  Response Call(const std::string& method, const std::string& body, const Strings& headers = {}) const {
    return http_.Post("/api/v1/call/Bank/bank." + method, body, headers);
  }
  std::string Traced(const std::string& id, const std::string& path) const {
    return http_.Get("/api/v1/trace/" + id).At(path);
  }
  // Leaves Bank's schema with the broker, and no instance.
  void RunBankOnce() const { const Bank bank(broker_); }

  BrokerProcess broker_;
  const HttpClient http_{.url = "http://" + broker_.http_address()};
};

}  // namespace waybill::http_test
