// One broker process on each database.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/sql/databases.h"
#include "tests/sql/traffic.h"
#include "tests/support/broker_process.h"

namespace waybill::sql_test {
namespace {

using test_support::BrokerProcess;
using test_support::DatabaseServer;
using test_support::Finished;
using testing::HasSubstr;
using testing::Not;

constexpr int kKills = 8;
constexpr int kCallsBetweenKills = 2000;

class StorageTest : public testing::TestWithParam<std::string> {
 protected:
  const test_support::ScratchFolder folder_;
  const std::string url_ = NewDatabase(GetParam(), folder_.path());
};

INSTANTIATE_TEST_SUITE_P(Databases, StorageTest, testing::Values(kPostgres, kMySql, kSqlite), kNamedByKind);

// The first half builds a backlog, and the second has a service work on it.
TEST_P(StorageTest, EachCallIsStoredAndSettledOnceThroughKills) {
  BrokerProcess broker(ConfigFor(url_));
  Traffic traffic(broker.address(), broker.address());
  for (int kill = 0; kill < kKills; ++kill) {
    if (kill == kKills / 2) traffic.Serve();
    traffic.Send(kCallsBetweenKills);
    broker.Kill();
    broker.Start();
  }
  EXPECT_EQ(traffic.Finish(), absl::OkStatus());
}

// Backs the broker's node up, and restores it into the store of the file `config`.
void Move(const BrokerProcess& from, const std::string& config) {
  const Finished backup = from.Cli({"backup", "backup"});
  ASSERT_EQ(backup.exit_code, 0) << backup;
  const Finished restore =
      from.Cli({"restore", "backup", "--config", from.folder().Write("next.toml", config)});
  ASSERT_EQ(restore.exit_code, 0) << restore;
}

TEST_P(StorageTest, NodeMovesFromRocksDbAndBack) {
  const std::string on_disk = ConfigFor("rocksdb") + "data = '" + folder_.PathOf("data") + "'\n";
  const std::string first = "small\n" + std::string(3 << 20, 'x') + "\n";
  const BrokerProcess before(ConfigFor("rocksdb"));
  ASSERT_EQ(before.Cli({"send", "Sink", "--lines"}, first).exit_code, 0);
  ASSERT_NO_FATAL_FAILURE(Move(before, ConfigFor(url_)));

  const BrokerProcess between(ConfigFor(url_));
  ASSERT_EQ(between.Cli({"send", "Sink", "added"}).exit_code, 0);
  EXPECT_THAT(before.Cli({"restore", "backup", "--config", "next.toml"}).err, HasSubstr("another broker"));
  ASSERT_NO_FATAL_FAILURE(Move(between, on_disk));

  const BrokerProcess after(on_disk);
  EXPECT_TRUE(after.Cli({"receive", "Sink", "--count", "3"}).out == first + "added\n");
}

// Runs a broker that is expected not to start.
Finished RunBroker(const std::string& storage, const std::map<std::string, std::string>& environment = {}) {
  const test_support::ScratchFolder folder;
  return test_support::RunToEnd(
      {test_support::ProgramPath("waybill"), "broker", "--listen", "127.0.0.1:0", "--http", "off", "--config",
       folder.Write("waybill.toml", ConfigFor(storage))},
      "", {.environment = environment});
}

TEST_P(StorageTest, MissingDriverIsNamedWithItsPackage) {
  const std::map<std::string, std::string> packages{
      {kPostgres, "odbc-postgresql"}, {kMySql, "odbc-mariadb"}, {kSqlite, "libsqliteodbc"}};
  const Finished broker = RunBroker(url_, {{"ODBCSYSINI", folder_.path()}});
  EXPECT_EQ(broker.exit_code, 1);
  EXPECT_THAT(broker.err, HasSubstr("install the package " + packages.at(GetParam())));
}

class ServerStorageTest : public StorageTest {};

INSTANTIATE_TEST_SUITE_P(Databases, ServerStorageTest, testing::Values(kPostgres, kMySql), kNamedByKind);

TEST_P(ServerStorageTest, OutageHoldsCallersBackUntilItEnds) {
  BrokerProcess broker(ConfigFor(url_));
  Traffic traffic(broker.address(), broker.address());
  traffic.Serve();
  traffic.Send(kCallsBetweenKills);
  ServerOf(GetParam()).Kill();
  broker.process().AwaitLine("waiting for the store");
  ServerOf(GetParam()).Start();
  traffic.AwaitAccepted();
  EXPECT_THAT(broker.process().err(), Not(HasSubstr(DatabaseServer::kPassword)));

  // A broker also starts during one.
  ServerOf(GetParam()).Kill();
  traffic.Send(100);
  broker.Kill();
  broker.Start();
  EXPECT_FALSE(traffic.IsAccepted(absl::Milliseconds(500)));
  ServerOf(GetParam()).Start();
  traffic.Send(kCallsBetweenKills);
  EXPECT_EQ(traffic.Finish(), absl::OkStatus());
}

TEST_P(ServerStorageTest, WrongPasswordStopsTheStartAndIsNotShown) {
  std::string url = url_;
  const Finished broker = RunBroker(url.insert(url.find('@'), "-wrong"));
  EXPECT_EQ(broker.exit_code, 1);
  EXPECT_THAT(broker.err, AllOf(HasSubstr("cannot use"), Not(HasSubstr(DatabaseServer::kPassword))));
}

}  // namespace
}  // namespace waybill::sql_test
