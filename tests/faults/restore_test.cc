// A node that has gone back to older data is noticed, however often it restarts before it is linked again.

#include <filesystem>

#include "tests/faults/fixture.h"

namespace waybill::faults {
namespace {

class RestoreTest : public ::testing::Test {
 protected:
  void SendAndStopBoth() {
    SendAll(Connect(edge_.address(), "Shop"), "Orders@hub", Numbered("order", 20));
    Operator(hub_.address()).AwaitMessages("Orders", 20);
    Operator(edge_.address()).AwaitStatus([](const auto& status) { return status.links(0).messages() == 0; });
    edge_.Stop();
    hub_.Stop();
  }

  // Each of these runs changes what the hub would tell its neighbours.
  void RestartHubAloneThenLink() {
    for (const std::string& name : Numbered("New", 3)) {
      hub_.Start();
      Must(Operator(hub_.address()).Ask("add_application { name: '" + name + "' }"));
      Must(Operator(hub_.address()).Ask("add_application { name: 'Orders' }"));
      hub_.Stop();
    }
    hub_.Start();
    edge_.Start();
    nodes_.AwaitLink();
  }

  Texts Alarms() const {
    Texts alarms;
    for (const BrokerProcess* broker : {&hub_, &edge_})
      std::ranges::copy(Operator(broker->address()).Status().alarms(), std::back_inserter(alarms));
    return alarms;
  }

  TwoNodes nodes_;
  BrokerProcess& hub_ = nodes_.hub;
  BrokerProcess& edge_ = nodes_.edge;
  const std::string data_ = hub_.folder().PathOf("waybill-data");
};

TEST_F(RestoreTest, ARestoredBackupRaisesAnAlarm) {
  ASSERT_EQ(hub_.Cli({"backup", "backup"}).exit_code, 0);
  SendAndStopBoth();
  std::filesystem::remove_all(data_);
  ASSERT_EQ(hub_.Cli({"restore", "backup", "--data", data_}).exit_code, 0);
  RestartHubAloneThenLink();
  EXPECT_TRUE(Eventually([&] { return !Alarms().empty(); }));
  EXPECT_THAT(Alarms(), ::testing::Contains(HasSubstr("lost")));
}

TEST_F(RestoreTest, AFolderThatIsCopiedBackRaisesAnAlarm) {
  const std::string copy = hub_.folder().PathOf("copy");
  hub_.Stop();
  std::filesystem::copy(data_, copy, std::filesystem::copy_options::recursive);
  hub_.Start();
  SendAndStopBoth();
  std::filesystem::remove_all(data_);
  std::filesystem::rename(copy, data_);
  RestartHubAloneThenLink();
  EXPECT_TRUE(Eventually([&] { return !Alarms().empty(); }));
  EXPECT_THAT(Alarms(), ::testing::Contains(HasSubstr("lost")));
}

TEST_F(RestoreTest, RestartsAloneRaiseNone) {
  SendAndStopBoth();
  RestartHubAloneThenLink();
  Must(Connect(edge_.address(), "Shop").Send("Orders@hub", "later"));
  Operator(hub_.address()).AwaitMessages("Orders", 21);
  EXPECT_THAT(Alarms(), IsEmpty());
}

}  // namespace
}  // namespace waybill::faults
