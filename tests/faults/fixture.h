#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "tests/client/matchers.h"
#include "tests/support/broker_process.h"
#include "tests/support/eventually.h"
#include "tests/support/relay.h"
#include "waybill/admin.h"
#include "waybill/client.h"

namespace waybill::faults {

using enum absl::StatusCode;
using story::Fails;
using story::IsOk;
using story::Must;
using test_support::BrokerProcess;
using test_support::Eventually;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Report = admin::MessageReport;
using Texts = std::vector<std::string>;

inline constexpr absl::Duration kPatience = absl::Seconds(test_support::kPatience.count());
inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

// "PREFIX0", "PREFIX1" and so on.
Texts Numbered(const std::string& prefix, int count);

Client Connect(const std::string& address, std::string_view application, ClientOptions options = {});
// Returns once the broker has accepted them all.
void SendAll(const Client& client, const Address& to, const Texts& payloads, const CallOptions& options = {});

// An operator's connection to one broker. A wait that is in vain throws.
class Operator {
 public:
  explicit Operator(const std::string& address) : admin_(Connect(address, "Operator")) {}

  // Takes a request in protobuf's text format, in which $ID stands for `id`.
  absl::StatusOr<admin::Response> Ask(const std::string& request, const MessageId& id = {}) const;
  admin::NodeStatus Status() const { return Must(Ask("status {}")).status(); }
  admin::ApplicationStatus StatusOf(std::string_view application) const;

  void AwaitStatus(const std::function<bool(const admin::NodeStatus&)>& holds) const;
  void AwaitMessages(std::string_view application, uint64_t count) const;
  Report AwaitTrace(const MessageId& id, Report::State state, std::string_view waiting_for = "") const;

 private:
  Admin admin_;
};

// An instance that notes the payloads that it gets. Without a handler it acknowledges them.
class Worker {
 public:
  Worker(const std::string& address, std::string_view application, Client::MessageHandler handler = nullptr,
         const ClientOptions& options = {});
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { client_.Close().IgnoreError(); }

  const Client& client() const { return client_; }
  // Waits for at least `count` deliveries, and gives all so far, each up to its first space.
  Texts Await(size_t count) const;

 private:
  mutable std::mutex mutex_;
  Texts payloads_;
  Client client_;
};

// The broker "edge" linked to the broker "hub". Each configuration may start with keys of [broker].
class TwoNodes {
 public:
  explicit TwoNodes(const std::string& hub_config = "", const std::string& edge_config = "");

  // Waits until the edge has heard of the hub.
  void AwaitLink() const;

  BrokerProcess hub;
  BrokerProcess edge;
};

}  // namespace waybill::faults
