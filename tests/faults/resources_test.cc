// What a broker reads, writes and keeps, as its store sees it.

#include <atomic>
#include <list>

#include "broker/server/broker.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/store/borrowed_store.h"
#include "broker/storage/store/memory_store.h"
#include "tests/faults/fixture.h"

namespace waybill::faults {
namespace {

class CountingStore final : public store::MemoryStore {
 public:
  absl::Status Commit(const store::Batch& batch) override {
    for (const auto& [key, value] : batch) {
      bytes_written += key.size() + (value ? value->size() : 0);
      if (records::KindOf(key) == records::Kind::kQueue)
        queues += int{value.has_value()} - int{Get(key).value().has_value()};
    }
    return MemoryStore::Commit(batch);
  }

  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    if (begin.starts_with(records::Prefix(records::Kind::kSegment, "Healthy"))) ++reads_of_healthy;
    return MemoryStore::Scan(begin, end, visit);
  }

  std::atomic<size_t> bytes_written = 0;
  std::atomic<int> queues = 0;
  mutable std::atomic<int> reads_of_healthy = 0;
};

class ResourcesTest : public ::testing::Test {
 protected:
  // The nodes "far0" to "far7" are neighbours whose links are down.
  ResourcesTest() {
    config::Config config{.settings = {.cache_bytes = 2 * kMiB}, .listen = {address()}};
    for (const std::string& name : Numbered("far", 8)) {
      config.settings.nodes.emplace_back().set_name(name);
      config.settings.nodes.back().add_links("local");
    }
    broker_ = Must(server::Broker::Start(
        config, {.open_store = [this] { return std::make_unique<store::BorrowedStore>(store_); }}));
  }

  const std::string& address() const { return port_.address(); }

  CountingStore store_;

 private:
  test_support::LoopbackPort port_;
  std::unique_ptr<server::Broker> broker_;
};

TEST_F(ResourcesTest, SlowQueuesAndDeadLinksLeaveAHealthyQueueItsCache) {
  const Client shop = Connect(address(), "Shop");
  const Texts backlog(256, std::string(8 * kKiB, 'x'));
  std::list<std::pair<Client, Received>> slow_workers;
  for (const std::string& name : Numbered("Slow", 6)) {
    const Client worker = Connect(address(), name, {.prefetch = 1});
    Must(shop.Send(name, "first"));
    slow_workers.emplace_back(worker, Must(worker.Receive(kPatience)));
    SendAll(shop, name, backlog);
  }
  for (const std::string& address : Numbered("Inbox@far", 8)) SendAll(shop, address, backlog);

  const Worker healthy(address(), "Healthy");
  for (size_t round = 1; round <= 5; ++round) {
    SendAll(shop, "Healthy", Texts(50, std::string(kKiB, 'x')));
    healthy.Await(50 * round);
  }
  EXPECT_EQ(store_.reads_of_healthy, 0);
}

TEST_F(ResourcesTest, AnEventForManySubscribersIsWrittenOnce) {
  const Operator ops(address());
  const Texts subscribers = Numbered("Subscriber", 100);
  for (const std::string& name : subscribers)
    Must(ops.Ask("add_application { name: '" + name + "' subscribe: 'news' }"));
  const std::string payload(5 * kMiB, 'x');
  store_.bytes_written = 0;
  EXPECT_EQ(Must(Connect(address(), "Shop").Publish("news", payload)).subscribers, 100);
  for (const std::string& name : {subscribers.front(), subscribers.back()})
    EXPECT_TRUE(Must(Connect(address(), name).Receive(kPatience)).payload() == payload);
  EXPECT_LT(store_.bytes_written, 6 * kMiB);
}

TEST_F(ResourcesTest, IdleQueuesForOtherNodesAreFreedWithoutARestart) {
  const Client shop = Connect(address(), "Shop");
  const MessageId kept = Must(shop.Send("Kept@far0", "waits"));
  const int before = store_.queues;
  for (const std::string& name : Numbered("Name", 50)) Must(shop.Cancel(Must(shop.Send(name + "@far0", ""))));
  EXPECT_GT(store_.queues, before);
  EXPECT_TRUE(Eventually([&] { return store_.queues == before; }));
  EXPECT_EQ(Must(Admin(shop).Trace(kept)).state(), Report::LINK_DOWN);
  EXPECT_THAT(shop.Send("Name0@far0", "again"), IsOk());
}

}  // namespace
}  // namespace waybill::faults
