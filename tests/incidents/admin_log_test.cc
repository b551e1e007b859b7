// Each change by an admin is logged with the account, by whichever way it came.

#include "absl/strings/str_cat.h"
#include "tests/http/fixture.h"

namespace waybill::http_test {
namespace {

// Two linked nodes, of which "edge" has the accounts "ops" and "guest".
class AdminLogTest : public HttpTest {
 protected:
  AdminLogTest() {
    http_.Admin(R"({"add_node": {"name": "edge", "links": ["local"]}})");
    EXPECT_TRUE(Eventually([&] { return Cli("ops", {"status", "--node", "local"}).exit_code == 0; }));
  }

  static std::string TokenOf(const std::string& account) { return account + "-0123456789abcdef"; }
  std::string EdgeConfig() const {
    std::string config = absl::StrCat(
        "broker.node = 'edge'\nbroker.insecure = true\n[[node]]\nname = 'local'\nlinks = ['edge']\naddress = "
        "'",
        broker_.address(), "'\n");
    for (const auto& [name, role] : {std::pair("ops", "admin"), {"guest", "reader"}}) {
      absl::StrAppend(&config, "[[account]]\nname = '", name, "'\nrole = '", role, "'\ntoken_file = '",
                      broker_.folder().Write(name, TokenOf(name)), "'\n");
    }
    return config;
  }
  test_support::Finished Cli(const std::string& account, Strings arguments) const {
    arguments.insert(arguments.end(), {"--token", TokenOf(account)});
    return edge_.Cli(arguments);
  }
  Response Post(const std::string& account, const std::string& path, const std::string& body) const {
    return HttpClient{.url = "http://" + edge_.http_address()}.Post(
        path, body, {"Authorization: Bearer " + TokenOf(account)});
  }

  BrokerProcess edge_{EdgeConfig()};
};

TEST_F(AdminLogTest, AForwardedChangeIsLoggedAtBothNodesAndMarksWhatItChanged) {
  const Bank bank(broker_);
  const std::string id = Call("Teller/File", R"({"refusal": "no"})").At("id");
  ASSERT_TRUE(Eventually([&] { return Traced(id, "state") == "dead"; }));
  const std::string edit = "/api/v1/dead/edit/" + id + "?node=local";
  EXPECT_TRUE(IsError(Post("guest", edit, "{}"), 403, "it takes an admin"));
  EXPECT_EQ(Post("ops", edit, R"({"refusal": "", "card": {"card_number": "secret"}})").At("edited_by"),
            "ops");
  EXPECT_THAT(broker_.process().AwaitLine("edit_dead"),
              AllOf(HasSubstr(R"(account "ops" as "http@edge")"), HasSubstr(id)));

  EXPECT_THAT(Cli("guest", {"dead", "summary", "--node", "local", "--error", "no"}).out, HasSubstr("Bank"));
  EXPECT_THAT(Cli("guest", {"dead", "retry", "--node", "local", "--error", "no"}).err,
              HasSubstr("it takes an admin"));
  EXPECT_EQ(Cli("ops", {"dead", "retry", "--node", "local", "--error", "no"}).out, "retried 1 dead letter\n");
  const std::string line = R"(admin: account "ops" as "cli@edge": retry_dead {error: "no"})";
  EXPECT_THAT(broker_.process().AwaitLine("retry_dead"), HasSubstr(line + ": changed 1"));
  EXPECT_THAT(edge_.process().AwaitLine("retry_dead"), HasSubstr(line + R"( at node "local": changed 1)"));

  ASSERT_EQ(Call("Loans/Open", R"({"account": "a"})", {"waybill-wait: result"}).status, 200);
  const std::string compensate = R"({"action": "compensate", "keys": ["a"]})";
  EXPECT_TRUE(IsError(Post("guest", "/api/v1/sagas/Bank?node=local", compensate), 403, "it takes an admin"));
  EXPECT_EQ(Post("ops", "/api/v1/sagas/Bank?node=local", compensate).At("affected"), "1");
  EXPECT_TRUE(Eventually([&] {
    return JsonAt(Cli("guest", {"saga", "ended", "Bank", "--node", "local", "--json"}).out, "account") ==
           "ops";
  }));
  EXPECT_THAT(broker_.process().err() + edge_.process().err(),
              AllOf(Not(HasSubstr("secret")), Not(HasSubstr("guest"))));
}

TEST_F(AdminLogTest, ALineHoldsNoSecretOfAUrlAndNoLineBreakAndOnlyChangesHaveOne) {
  const test_support::LoopbackPort port;
  Cli("ops", {"app", "add", "Hook", "--endpoint", "http://" + port.address() + "/secret?key=secret"});
  EXPECT_THAT(edge_.process().AwaitLine("add_application"), HasSubstr("http://" + port.address() + "/..."));
  Cli("ops", {"queue", "pause", "Nobody"});
  Cli("ops", {"dead", "retry", "Hook"});
  Cli("ops", {"send", "Desk", "late", "--ttl", "1ms"});
  EXPECT_TRUE(Eventually(
      [&] { return Cli("ops", {"dead", "list", "Desk"}).out.find("expired") != std::string::npos; }));
  Cli("ops", {"dead", "drop", "Desk"});
  Cli("ops", {"queue", "pause", "Hook"});
  EXPECT_THAT(edge_.process().AwaitLine("drop_dead"), HasSubstr(R"({application: "Desk"}: changed 1)"));
  edge_.process().AwaitLine(R"(pause {application: "Hook", paused: true})");
  Cli("ops", {"queue", "resume", "Hook"});
  edge_.process().AwaitLine(R"(pause {application: "Hook", paused: false})");
  EXPECT_THAT(edge_.process().err(), AllOf(Not(HasSubstr("Nobody")), Not(HasSubstr("retry_dead"))));

  const Bank bank(broker_);
  ASSERT_EQ(Call("Loans/Open", R"({"account": "a"})", {"waybill-wait: result"}).status, 200);
  broker_.Cli({"saga", "drop", "Bank", "--key", "a", "--reason", "two\nlines"});
  EXPECT_THAT(broker_.process().AwaitLine("change_sagas"),
              AllOf(HasSubstr(R"(no account as "cli@local")"), HasSubstr(R"(two\nlines)")));
}

}  // namespace
}  // namespace waybill::http_test
