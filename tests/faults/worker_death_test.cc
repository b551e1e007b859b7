// A worker's death holds up no other work, and a message that kills workers is still found.

#include <atomic>

#include "tests/faults/fixture.h"

namespace waybill::faults {
namespace {

class WorkerDeathTest : public ::testing::Test {
 protected:
  // Runs until the test releases it, or its connection is lost.
  absl::StatusOr<std::string> RunLong(const Context& context) const {
    EXPECT_TRUE(Eventually([&] { return released_ || context.cancelled(); }, 2 * test_support::kPatience));
    return "";
  }
  Client::MessageHandler AlwaysLong() const {
    return [this](Context& context, const std::string&) { return RunLong(context); };
  }

  BrokerProcess broker_{"application = [{ name = 'Jobs', retry = { attempts = 2, first = '1ms' } }]"};
  test_support::Relay relay_{broker_.address()};
  const Operator operator_{broker_.address()};
  const Client shop_ = Connect(broker_.address(), "Shop");
  std::atomic<bool> released_ = false;
};

TEST_F(WorkerDeathTest, AnotherWorkerGoesOnBesideItsLongJob) {
  const Worker survivor(
      broker_.address(), "Jobs",
      [this](Context& context, const std::string& job) { return job == "long" ? RunLong(context) : ""; },
      {.concurrency = 4});
  Must(shop_.Send("Jobs", "long"));
  survivor.Await(1);
  survivor.client().SetSendOnly(true);
  ASSERT_TRUE(Eventually([&] { return operator_.StatusOf("Jobs").instances() == 0; }));
  const Worker victim(relay_.address(), "Jobs", AlwaysLong(), {.reconnect = false, .concurrency = 3});
  SendAll(shop_, "Jobs", Numbered("held", 3));
  victim.Await(3);
  survivor.client().SetSendOnly(false);
  relay_.Cut();

  SendAll(shop_, "Jobs", Numbered("new", 100));
  EXPECT_EQ(survivor.Await(104).size(), 104);
  operator_.AwaitMessages("Jobs", 1);
  released_ = true;
}

TEST_F(WorkerDeathTest, OneResetDoesNotMakeAWorkerSerial) {
  const Worker worker(relay_.address(), "Jobs", AlwaysLong(), {.concurrency = 16});
  SendAll(shop_, "Jobs", Numbered("job", 16));
  worker.Await(16);
  relay_.Cut();
  EXPECT_EQ(worker.Await(32).size(), 32);
  EXPECT_EQ(operator_.StatusOf("Jobs").running(), 16);
  released_ = true;
}

TEST_F(WorkerDeathTest, OnlyThePoisonMessageBecomesADeadLetter) {
  SendAll(shop_, "Jobs", Numbered("before", 5));
  const MessageId poison = Must(shop_.Send("Jobs", "poison"));
  SendAll(shop_, "Jobs", Numbered("after", 30));
  const Worker worker(relay_.address(), "Jobs",
                      [this](Context& context, const std::string& job) -> absl::StatusOr<std::string> {
                        if (job != "poison") return "";
                        relay_.Cut();
                        return RunLong(context);
                      },
                      {.concurrency = 4});
  EXPECT_EQ(operator_.AwaitTrace(poison, Report::DEAD).reason(), Report::EXHAUSTED);
  operator_.AwaitMessages("Jobs", 0);
  EXPECT_EQ(operator_.StatusOf("Jobs").handled(), 35);
}

}  // namespace
}  // namespace waybill::faults
