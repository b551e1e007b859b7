#include "broker/config/reload.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace waybill::config {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Config Parsed(const std::string& text) { return Parse(text, "w.toml").value(); }

std::string ReloadError(const std::string& current, const std::string& wanted) {
  return std::string(CheckReload(Parsed(current), Parsed(wanted)).message());
}

TEST(ReloadTest, NeverTurnsAccountsOff) {
  const std::string tls = "tls = { certificate = 'a', key = 'b', authority = 'c' }\n";
  const std::string ops = tls + "account = [{ name = 'ops' }]\n";
  EXPECT_THAT(ReloadError(ops, tls), HasSubstr("no [[account]]"));
  EXPECT_THAT(ReloadError(ops, ""), HasSubstr("no [[account]]"));
  EXPECT_THAT(ReloadError(ops, tls + "account = [{ name = 'other' }]"), IsEmpty());
  EXPECT_THAT(ReloadError(tls, ops), IsEmpty());
}

TEST(ReloadTest, RefusesAFileThatHasBecomeEmpty) {
  const std::string mail = "# Our broker\n[[application]]\nname = 'Mail'\n";
  EXPECT_THAT(ReloadError(mail, ""), HasSubstr("the file is empty"));
  EXPECT_THAT(ReloadError(mail, "# Our broker\n"), HasSubstr("the file is empty"));
  EXPECT_THAT(ReloadError(mail, "[broker]"), IsEmpty());
  EXPECT_THAT(ReloadError("", ""), IsEmpty());
}

TEST(ReloadTest, RefusesAFileThatIsCutWithinALine) {
  const std::string whole = "broker.max_connections = 5000\r\nbroker.hop_limit = 9\r\n";
  EXPECT_THAT(ReloadError(whole, "broker.max_connections = 50"), HasSubstr("cut off"));
  EXPECT_THAT(ReloadError(whole, "broker.max_connections = 50\n"), IsEmpty());
  EXPECT_THAT(ReloadError(whole, "broker.max_connections = 5000"), IsEmpty());
  EXPECT_THAT(ReloadError(whole, "broker.max_connections = 5000\r\n"), IsEmpty());
}

TEST(ReloadTest, NamesWhatIsRemoved) {
  const Config current = Parsed(R"(
      application = [{ name = "Mail", callers = "Shop", subscribe = ["a", "b"] }, { name = "Shop" }]
      route = [{ name = "spread", match = [{}], to = [{ address = "Mail" }] }])");
  const Config wanted = Parsed(R"(application = [{ name = "Mail", subscribe = "a" }, { name = "New" }])");
  EXPECT_THAT(RemovedByReload(current, wanted),
              ElementsAre(R"(application "Shop")", R"(route "spread")", R"(the limit on callers of "Mail")",
                          R"(the subscription to b of "Mail")"));
  EXPECT_THAT(RemovedByReload(current, current), IsEmpty());
}

TEST(ReloadTest, NamesOnlyTheChangedKeysThatNeedARestart) {
  EXPECT_THAT(KeysNeedingRestart(
                  Parsed("broker.data = 'a'"),
                  Parsed("broker = { data = 'a', storage = 'memory', insecure = true, hop_limit = 3 }")),
              ElementsAre("storage", "insecure"));
}

}  // namespace
}  // namespace waybill::config
