#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "broker/server/broker.h"
#include "broker/storage/store/memory_store.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "probe.waybill.h"
#include "tests/support/eventually.h"
#include "tests/support/loopback.h"
#include "waybill/admin.h"
#include "waybill/testing/test_broker.h"

namespace waybill::atomic_test {

using ::probe::Bell;
using ::probe::Note;
using ::probe::ProbeMethods;
using ::probe::ProbeProxy;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;
using ::waybill::test_support::Eventually;
using Texts = std::vector<std::string>;

Note MakeNote(std::string key, std::string text = {});

// What handlers have seen. Thread-safe.
class Journal {
 public:
  absl::Status Add(std::string entry);
  Texts entries() const;
  // Waits for this many entries, and gives all that there are.
  Texts Await(size_t count) const;

 private:
  mutable std::mutex mutex_;
  Texts entries_;
};

// A service whose methods are lambdas.
class Handlers final : public Service {
 public:
  template <typename Response, typename Handler>
  Handlers& On(const Method<Note, Response>& rpc, const Handler& handler) {
    Serve(rpc, [handler](Context& context, const Note& note, Responder<Response> responder) {
      responder.Finish(handler(context, note));
    });
    return *this;
  }
};

// Looks into a broker through its admin API, and waits for it if it is restarting.
class Inspector {
 public:
  explicit Inspector(Admin admin) : admin_(std::move(admin)) {}

  admin::NodeStatus Status() const;
  // All zero for an application that does not exist.
  admin::ApplicationStatus Queue(const std::string& application) const;
  // The payloads of waiting messages.
  Texts Waiting(const std::string& application) const;
  // Each is "REASON: ERROR".
  Texts Dead(const std::string& application) const;
  Texts StateKeys(const std::string& application) const;

 private:
  admin::Response Ask(const admin::Request& request) const;

  Admin admin_;
};

// One broker whose time moves by hand.
class OneNodeTest : public ::testing::Test {
 protected:
  // Runs until the end of the test.
  ServiceApplication& Host(const std::string& name, Service& service, const ClientOptions& options = {});
  // An instance that writes each raw payload into the journal, and replies with its own name.
  Client Listen(const std::string& name, Journal& journal);

  void TearDown() override { applications_.clear(); }

  testing::TestBroker broker_;
  const Client client_ = broker_.Connect("Caller");
  const Inspector inspector_{broker_.admin()};
  Journal journal_;

 private:
  std::vector<std::unique_ptr<ServiceApplication>> applications_;
};

// A broker of the chain edge - hub - far, in this process and on the machine's clock.
class ChainNode {
 public:
  // Keeps its store.
  void Stop() { broker_.reset(); }
  void Start();

  ClientOptions options() const { return {.broker = port_.address()}; }
  Client Connect(const std::string& application) const;
  Inspector inspector() const { return Inspector(Admin(Connect("admin"))); }

 private:
  friend class ChainTest;

  test_support::LoopbackPort port_;
  config::Config config_;
  store::MemoryStore store_;
  std::unique_ptr<server::Broker> broker_;
};

class ChainTest : public ::testing::Test {
 protected:
  ChainTest();

  ChainNode edge_;
  ChainNode hub_;
  ChainNode far_;
  Journal journal_;
};

}  // namespace waybill::atomic_test
