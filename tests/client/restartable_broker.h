#pragma once

#include <memory>
#include <string>
#include <utility>

#include "broker/server/broker.h"
#include "broker/storage/store/borrowed_store.h"
#include "broker/storage/store/memory_store.h"
#include "tests/client/matchers.h"
#include "tests/support/loopback.h"

namespace waybill::story {

// A broker in this process on the machine's clocks, for settings and stores that TestBroker does not offer.
class RestartableBroker {
 public:
  using OpenStore = decltype(server::BrokerEnv::open_store);

  // By default its store is in memory, and outlasts a restart.
  explicit RestartableBroker(core::Settings settings = {}, OpenStore open_store = {})
      : config_{.settings = std::move(settings), .listen = {port_.address()}},
        open_store_(std::move(open_store)) {
    if (!open_store_) open_store_ = [this] { return std::make_unique<store::BorrowedStore>(memory_); };
    Start();
  }

  const std::string& address() const { return port_.address(); }

  void Start() { broker_ = Must(server::Broker::Start(config_, {.open_store = open_store_})); }
  void Stop() { broker_.reset(); }
  void Reload() { Must(broker_->Reload(config_.settings)); }
  // For the next Start() or Reload().
  core::Settings& settings() { return config_.settings; }

 private:
  test_support::LoopbackPort port_;
  config::Config config_;
  store::MemoryStore memory_;
  OpenStore open_store_;
  std::unique_ptr<server::Broker> broker_;
};

}  // namespace waybill::story
