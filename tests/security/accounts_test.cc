#include <gtest/gtest.h>

#include <filesystem>

#include "tests/client/matchers.h"
#include "tests/security/vault.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"
#include "waybill/transactional_router.h"

namespace waybill::security_test {
namespace {

using enum absl::StatusCode;
using story::Fails;
using story::IsOk;
using story::IsRefused;
using story::Must;
using test_support::BrokerProcess;
using test_support::Eventually;
using test_support::Finished;
using test_support::RunCli;
using test_support::ScratchFolder;
using ::testing::HasSubstr;
using ::testing::Not;
using Report = admin::MessageReport;

class AccountsTest : public ::testing::Test {
 protected:
  std::string ConfigWith(const std::string& shop, const std::string& more = "") const {
    return more + vault_.TlsTable() + vault_.AccountTable("ops", "role = 'admin'") +
           vault_.AccountTable("Shop", shop) +
           vault_.AccountTable("Mail", "call = 'Shop'\nreceive = ['Mail', 'Mail-*']");
  }
  void Reload(const std::string& config) const {
    broker_.Reload(config);
    broker_.process().AwaitLine("reloaded");
  }
  Report AwaitState(const MessageId& id, Report::State state) const {
    Report report;
    EXPECT_TRUE(Eventually([&] { return (report = Must(Admin(ops_).Trace(id))).state() == state; }));
    return report;
  }

  Vault vault_;
  BrokerProcess broker_{ConfigWith("call = '*'")};
  Client ops_ = vault_.Connect(broker_, "ops");
  Client shop_ = vault_.Connect(broker_, "Shop");
  Client mail_ = vault_.Connect(broker_, "Mail");
};

TEST_F(AccountsTest, TheBrokerStampsTheSource) {
  const auto source_of = [&](const std::string& account, const std::string& application) {
    return Must(Admin(ops_).Trace(Must(vault_.Connect(broker_, account, application).Send("Shop", ""))))
        .message()
        .source();
  };
  EXPECT_EQ(source_of("Shop", "Mail"), "Shop");
  EXPECT_EQ(source_of("Shop", "waybill"), "Shop");
  EXPECT_EQ(source_of("Mail", "Mail-2"), "Mail-2");
  EXPECT_EQ(source_of("ops", "Mail"), "Mail");
}

TEST_F(AccountsTest, AHandlerSendsOnlyWhatItsAccountMay) {
  const MessageId id = Must(shop_.Send("Mail", "text"));
  Received received = Must(mail_.Receive(kWait));
  const MessageId allowed = received.context().Send("Shop", "thanks");
  received.context().Send("Vault", "open");
  received.Acknowledge();
  EXPECT_THAT(AwaitState(id, Report::DEAD).last_error().message(), HasSubstr(R"(may not call "Vault")"));
  EXPECT_THAT(Admin(ops_).Trace(allowed), Fails(kNotFound, ""));
}

TEST_F(AccountsTest, AHandlerCancelsOnlyItsOwnMessages) {
  const MessageId anothers = Must(shop_.Send("Shop", "later", {.delay = absl::Hours(1)}));
  const MessageId own = Must(mail_.Send("Shop", "later", {.delay = absl::Hours(1)}));
  const MessageId id = Must(shop_.Send("Mail", "text"));
  Received received = Must(mail_.Receive(kWait));
  received.context().Cancel(anothers);
  received.context().Cancel(own);
  received.Acknowledge();
  AwaitState(id, Report::HANDLED);
  EXPECT_EQ(Must(Admin(ops_).Trace(own)).state(), Report::CANCELLED);
  EXPECT_EQ(Must(Admin(ops_).Trace(anothers)).state(), Report::DELAYED);
}

TEST_F(AccountsTest, ARouterMovesOnlyWhereItsAccountMayCall) {
  TransactionalRouter router(
      "Mail", [](const RoutedMessage& message) { return std::vector<Address>{message.payload}; },
      {.client = vault_.OptionsFor(broker_, "Mail")});
  Must(router.Start());
  const MessageId barred = Must(shop_.Send("Mail", "Vault"));
  Must(shop_.Send("Mail", "Shop"));
  EXPECT_EQ(Must(shop_.Receive(kWait)).payload(), "Shop");
  EXPECT_THAT(AwaitState(barred, Report::DEAD).last_error().message(), HasSubstr("may not call"));
}

TEST_F(AccountsTest, AnApplicationsCallersHoldEvenForAnAdmin) {
  Reload(ConfigWith("call = '*'", "[[application]]\nname = 'Till'\ncallers = ['Shop@local']\n"));
  EXPECT_THAT(shop_.Send("Till", ""), IsOk());
  EXPECT_THAT(ops_.Send("Till", ""), IsRefused(kPermissionDenied, "leave out ops@local"));
  EXPECT_THAT(ops_.Request("Till", ""), IsRefused(kPermissionDenied, "leave out ops@local"));
}

TEST_F(AccountsTest, AnEventCallsNoMethod) {
  EXPECT_THAT(ops_.Start("", {.method = "pay.Payments/Refund", .topic = "news"}).Result(kWait),
              IsRefused(kInvalidArgument, "no method"));
}

TEST_F(AccountsTest, AReloadHoldsForClientsThatAreConnected) {
  Reload(ConfigWith("call = 'Mail'\nresults = 'Ma*'"));
  ASSERT_TRUE(Eventually([&] { return absl::IsPermissionDenied(shop_.Send("Vault", "").status()); }));
  EXPECT_THAT(Admin(shop_).Trace(Must(mail_.Send("Shop", ""))), IsOk());

  broker_.Reload(vault_.TlsTable() + vault_.AccountTable("ops", "role = 'admin'"));
  ASSERT_TRUE(Eventually([&] { return !shop_.Send("Mail", "").ok(); }));
  EXPECT_THAT(shop_.Send("Mail", ""), Fails(kUnauthenticated, "not that of any account"));
}

TEST_F(AccountsTest, AnAdminGetsPastTheLimitOnConnections) {
  Reload(ConfigWith("call = '*'", "[broker]\nmax_connections = 3\n"));
  ClientOptions options = vault_.OptionsFor(broker_, "Shop");
  options.connect_timeout = absl::Seconds(1);
  ASSERT_TRUE(Eventually([&] {
    return Client::Connect("Shop", options).status().message().find("limit of 3 connections") !=
           absl::string_view::npos;
  }));
  EXPECT_TRUE(vault_.Connect(broker_, "ops").connected());
}

TEST_F(AccountsTest, TheCommandLineTakesEachKindOfCredential) {
  const TlsOptions files = vault_.FilesOf("accounts/Shop");
  EXPECT_THAT(broker_.Cli({"status", "--ca", files.authority}).err, HasSubstr("set WAYBILL_TOKEN"));
  EXPECT_EQ(broker_.Cli({"status", "--ca", files.authority, "--token", vault_.TokenOf("ops")}).exit_code, 0);
  EXPECT_EQ(broker_
                .Cli({"send", "Mail", "text", "--ca", files.authority, "--cert", files.certificate,
                      "--cert-key", files.key})
                .exit_code,
            0);
  EXPECT_THAT(broker_.Cli({"status", "--ca", files.authority, "--cert", files.certificate}).err,
              HasSubstr("go together"));
  EXPECT_THAT(broker_.Cli({"status", "--ca", "absent.pem"}).err, HasSubstr(R"(cannot read "absent.pem")"));
}

Finished Check(const ScratchFolder& folder, const std::string& config, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {"broker", "--check", "--config", folder.Write("waybill.toml", config)});
  return RunCli(std::move(flags));
}

TEST(ExposureTest, BeyondLoopbackTakesBothTlsAndAccounts) {
  const Vault vault;
  const ScratchFolder folder;
  const std::string account = vault.AccountTable("Shop");
  for (const char* flag : {"--listen", "--http"}) {
    for (const std::string& half : {std::string(), vault.TlsTable(), account})
      EXPECT_THAT(Check(folder, half, {flag, "0.0.0.0:1"}).err, HasSubstr("without TLS and authentication"))
          << flag;
    EXPECT_EQ(Check(folder, vault.TlsTable() + account, {flag, "0.0.0.0:1"}).exit_code, 0) << flag;
    EXPECT_EQ(Check(folder, "broker.insecure = true", {flag, "0.0.0.0:1"}).exit_code, 0) << flag;
  }
}

TEST(CertsTest, WhatItPrintsIsAConfigurationAndSecretsArePrivate) {
  const Vault vault;
  const ScratchFolder folder;
  const std::string token = vault.TokenOf("Shop");
  const std::string config =
      vault.Issue({"--node", "hub=hub.example.com, 192.0.2.1", "--application", "Shop"});
  EXPECT_EQ(Check(folder, config, {"--node", "hub"}).exit_code, 0);
  EXPECT_EQ(vault.TokenOf("Shop"), token);
  EXPECT_THAT(config, Not(HasSubstr(token)));
  using std::filesystem::perms;
  for (const char* secret : {"ca.key", "nodes/hub.key", "accounts/Shop.key", "accounts/Shop.token"})
    EXPECT_EQ(std::filesystem::status(vault.PathOf(secret)).permissions(),
              perms::owner_read | perms::owner_write);
  EXPECT_THAT(RunCli({"certs", folder.path(), "--node", "hub=a,URI:b"}).err, HasSubstr("bad host"));
}

TEST(CertsTest, TheCheckNamesWhatIsWrongWithANodesFiles) {
  const Vault vault;
  const Vault foreign;
  const ScratchFolder folder;
  const auto problem = [&](const TlsOptions& files) {
    return Check(folder, absl::StrCat("tls = {authority = '", files.authority, "', certificate = '",
                                      files.certificate, "', key = '", files.key, "'}"))
        .err;
  };
  const TlsOptions own = vault.FilesOf("nodes/local");
  EXPECT_THAT(problem(vault.FilesOf("nodes/hub")), HasSubstr(R"(is not for node "local")"));
  EXPECT_THAT(problem({own.authority, own.certificate, vault.PathOf("nodes/hub.key")}),
              HasSubstr("is not the key of"));
  EXPECT_THAT(problem({own.authority, own.key, own.key}), HasSubstr("holds no certificate"));
  EXPECT_THAT(problem({foreign.PathOf("ca.pem"), own.certificate, own.key}), HasSubstr("is not valid under"));
  vault.Issue({"--node", "local", "--valid", "0"});
  EXPECT_TRUE(Eventually([&] { return problem(own).find("has expired") != std::string::npos; }));
}

TEST(TokenTest, IsReadAsPeopleSaveItAndNeverShown) {
  const ScratchFolder folder;
  const std::string token = "0123456789abcdefghij";
  const std::string config =
      "[[account]]\nname = 'ops'\nrole = 'Admin'\ntoken_file = '" + folder.PathOf("token") + "'\n";
  folder.Write("token", "\uFEFF " + token + "\r\n\r\n");
  EXPECT_EQ(BrokerProcess(config).Cli({"status", "--token", token}).exit_code, 0);

  for (const auto& [text, problem] :
       {std::pair<std::string, std::string>("0123456789", "at least 16 characters"),
        {token + "\nanother-token-of-some-length", "must be one line"},
        {token + " x", "without spaces"},
        {"\n", "is empty"}}) {
    folder.Write("token", text);
    EXPECT_THAT(Check(folder, config).err,
                ::testing::AllOf(HasSubstr(problem), Not(HasSubstr("0123456789"))));
  }
  EXPECT_THAT(Check(folder, "[[account]]\nname = 'a'\ntoken_env = 'WAYBILL_UNSET'").err,
              HasSubstr("is not set"));
  EXPECT_THAT(Check(folder, "[[account]]\nname = 'a'").err, HasSubstr("needs token_file or token_env"));
}

}  // namespace
}  // namespace waybill::security_test
