#pragma once

#include <gmock/gmock.h>

#include <list>
#include <map>
#include <mutex>
#include <source_location>
#include <string>
#include <vector>

#include "tests/client/matchers.h"
#include "tests/network/link_proxy.h"
#include "tests/network/site.h"
#include "tests/support/eventually.h"

namespace waybill::network_test {

using enum absl::StatusCode;
using story::Fails;
using story::FailsHaving;
using story::IsOk;
using story::IsRefused;
using story::Must;
using test_support::Eventually;
using Report = admin::MessageReport;
using Texts = std::vector<std::string>;

inline constexpr absl::Duration kPatience = absl::Seconds(test_support::kPatience.count());

// "first", "first + 1" and so on, as text.
Texts Numbers(int count, int first = 0);
// Returns once the broker has accepted them all.
void SendAll(const Client& client, const Address& to, const Texts& payloads, const CallOptions& options = {});
// The nodes of a trail, or of a journey's reports.
Texts NodesOf(const std::vector<Context::Hop>& trail);
Texts NodesOf(const Journey& journey);

// Takes a request in protobuf's text format.
absl::StatusOr<admin::Response> Ask(const Site& site, const std::string& request);

// An instance that notes what it gets. It replies "PAYLOAD at NODE", but refuses the payload "bad" for good.
class Receiver {
 public:
  Receiver(const Site& site, std::string_view application);
  Receiver(const Receiver&) = delete;
  Receiver& operator=(const Receiver&) = delete;
  ~Receiver();

  Texts payloads() const;
  // Waits until it has got `count` messages, or patience is used up, and gives all it has.
  Texts Await(size_t count) const;
  // Of the first message with this payload, for which it waits.
  Context::Envelope EnvelopeOf(const std::string& payload) const;

 private:
  mutable std::mutex mutex_;
  Texts payloads_;
  std::map<std::string, Context::Envelope> envelopes_;
  Client client_;
};

// A network in this process, in which each node declares only its neighbours.
class NetworkTest : public ::testing::Test {
 protected:
  // Comes into being, stopped, when it is first named.
  Site& At(const std::string& name) { return sites_.try_emplace(name, name).first->second; }
  // Declares a link at both ends. Only the dialler knows the other's address.
  LinkProxy& Join(const std::string& dialler, const std::string& listener);
  // Starts every node, and waits until each has heard that all links are up.
  void StartAll();

  // Each of these waits throws if patience is used up.
  void AwaitNextNode(const std::string& from, const std::string& to, const std::string& next);
  void AwaitReachable(const std::string& from, const std::string& to, bool reachable = true);
  // Until no node holds anything for another.
  void AwaitNoBacklog();
  Report AwaitState(const std::string& from, const MessageId& id, const std::string& node,
                    Report::State state);

 private:
  std::list<LinkProxy> proxies_;
  std::map<std::string, Site> sites_;
};

}  // namespace waybill::network_test
