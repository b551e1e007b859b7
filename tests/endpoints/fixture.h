#pragma once

#include <gmock/gmock.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/client/matchers.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"

namespace waybill::endpoints {

inline constexpr const char* kTraceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

// A request's headers, with "body" and what else the server has noted.
using Request = std::map<std::string, std::string>;

// One of the Python servers in this folder. Its port refuses connections until Start().
class Server {
 public:
  explicit Server(std::string script) : script_(std::move(script)) {}

  std::string UrlWith(const std::string& scheme) const { return scheme + "://" + port_.address(); }
  void Start(const std::vector<std::string>& arguments = {});
  void Kill();
  // Lets every "hold" step end.
  void Release() const { process_->CloseInput(); }
  const test_support::Process& process() const { return *process_; }

  // Since the last Start().
  std::vector<Request> requests() const;
  // One field of each.
  std::vector<std::string> FieldValues(const std::string& field) const;

 private:
  std::string script_;
  test_support::LoopbackPort port_;
  std::optional<test_support::Process> process_;
};

// A broker whose application "Mail" has endpoints, and a client "Shop".
class EndpointTest : public ::testing::Test {
 protected:
  // Runs `waybill app add Mail` with these flags, and short pauses between attempts.
  void AddApplication(std::vector<std::string> flags) const;
  // Makes an authority with a certificate for 127.0.0.1, and gives the arguments with which a server shows
  // it.
  std::vector<std::string> IssueCertificate(const std::string& name) const;
  std::string AuthorityOf(const std::string& name) const;

  admin::ApplicationStatus Status() const;
  // Each throws if it does not come about.
  void AwaitInstances(uint32_t count) const;
  void AwaitHandled(uint64_t count) const;
  admin::MessageReport AwaitState(const MessageId& id, admin::MessageReport::State state) const;
  // The delay until the next attempt of a message that has failed.
  absl::Duration AwaitRetryDelay(const MessageId& id, absl::Duration at_least) const;

  test_support::BrokerProcess broker_;
  Client client_ = story::Must(Client::Connect("Shop", {.broker = broker_.address()}));
  Admin admin_{client_};
};

}  // namespace waybill::endpoints
