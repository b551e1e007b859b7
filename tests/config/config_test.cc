#include "broker/config/config.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include <map>

#include "absl/strings/str_cat.h"

namespace waybill::config {
namespace {

using core::kMiB;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string Error(const absl::Status& status) { return std::string(status.message()); }
std::string ErrorIn(std::string_view text) { return Error(Parse(text, "w.toml").status()); }

// DebugString() is made unfit for comparing in current Protocol Buffers.
std::string TextOf(const google::protobuf::Message& message) {
  std::string text;
  google::protobuf::TextFormat::PrintToString(message, &text);
  return text;
}

// Each file, and how its error must start.
void ExpectErrors(const std::map<std::string, std::string>& errors) {
  for (const auto& [text, error] : errors) EXPECT_THAT(ErrorIn(text), StartsWith(error)) << text;
}

TEST(ConfigTest, EmptyFileGivesDefaultsThatPassTheCheck) {
  const Config config = Parse("", "w.toml").value();
  EXPECT_EQ(config.storage, Config::Storage::kRocksDb);
  EXPECT_THAT(config.listen, ElementsAre("127.0.0.1:10905"));
  EXPECT_TRUE(config.settings.applications.empty());
  EXPECT_EQ(Check(config), absl::OkStatus());
}

TEST(ConfigTest, ReadsEveryKeyOfTheBroker) {
  const Config config = Load(WAYBILL_EVERY_KEY).value();
  EXPECT_EQ(config.storage, Config::Storage::kMemory);
  EXPECT_THAT(config.listen, ElementsAre("0.0.0.0:7000", "unix:/run/waybill.sock"));
  EXPECT_TRUE(config.insecure);
  EXPECT_EQ(config.heartbeat_timeout, absl::Seconds(3));
  const core::Settings& settings = config.settings;
  EXPECT_EQ(settings.node, "edge");
  EXPECT_EQ(settings.max_message_bytes, 512 * kMiB);
  EXPECT_EQ(settings.cache_bytes, 10'000'000U);
  EXPECT_EQ(settings.transient_bytes, 4096U);
  EXPECT_EQ(settings.transit_bytes, 2 * kMiB);
  EXPECT_EQ(settings.hop_limit, 8);
  EXPECT_EQ(settings.disk_reserve_bytes, 16 * kMiB);
  EXPECT_EQ(settings.keep_results, absl::Minutes(90));
  EXPECT_EQ(settings.results_bytes, 3 * kMiB);
  EXPECT_EQ(settings.keep_undo_records, absl::Hours(24 * 7));
  EXPECT_EQ(settings.keep_idempotency_keys, absl::Hours(48));
  EXPECT_EQ(settings.keep_sessions, absl::Hours(12));
  EXPECT_EQ(settings.keep_history, absl::ZeroDuration());
  EXPECT_EQ(settings.history_bytes, kMiB);
  EXPECT_EQ(settings.keep_ended_sagas, absl::Hours(48));
  EXPECT_EQ(settings.ended_sagas_bytes, 2 * kMiB);
}

TEST(ConfigTest, ReadsTheKeysOfHttpAndTls) {
  const Config config = Parse(R"(
      broker = { node = "hub", http = "OFF", http_hosts = "hub.example.com", log = "json", max_connections = 7 }
      tls = { certificate = "{node}.pem", key = "/keys/{node}.key", authority = "ca.pem" }
      task = [{ name = "Report" }, { name = "Sms", address = "Mail@hub", method = "sample.Mail/SendSms" }])",
                              "etc/w.toml", "edge")
                            .value();
  EXPECT_EQ(config.http, "");
  EXPECT_THAT(config.http_hosts, ElementsAre("hub.example.com"));
  EXPECT_TRUE(config.json_log);
  EXPECT_EQ(config.settings.max_connections, 7U);
  EXPECT_EQ(config.tls.certificate, "etc/edge.pem");
  EXPECT_EQ(config.tls.key, "/keys/edge.key");
  EXPECT_THAT(config.tasks,
              ElementsAre(Task{"Report", "Report", ""}, Task{"Sms", "Mail@hub", "sample.Mail/SendSms"}));
}

TEST(ConfigTest, RefusesBadAccountsAndEndpoints) {
  const std::string tls = "\n[tls]\ncertificate = 'a'\nkey = 'b'\nauthority = 'c'";
  ExpectErrors({
      {"tls.key = 'a'", "w.toml:1: tls.certificate is missing"},
      {"account = [{name = 'waybill'}]" + tls, "w.toml:1: account.name: this name is the broker's own"},
      {"account = [{name = 'a', role = 'reader', call = 'Mail'}]" + tls,
       "w.toml:1: account.call: it is only for"},
      {"account = [{name = 'a', call = 'M*l'}]" + tls, R"(w.toml:1: account.call: bad pattern "M*l")"},
      {"account = [{name = 'a', receive = 'Mail@hub'}]" + tls,
       R"(w.toml:1: account.receive: "Mail@hub" names a node)"},
      {"application = [{name = 'a', endpoint = 'ftp://a'}]", "w.toml:1: application.endpoint: bad endpoint"},
      {"application = [{name = 'a', endpoint = 'http://a:b@c'}]",
       "w.toml:1: application.endpoint: an endpoint holds no"},
  });
}

TEST(ConfigTest, ReadsEveryKeyOfAnApplication) {
  admin::ApplicationSettings mail;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"pb(name: "Mail"
           retry { attempts: 5 first_ms: 500 max_ms: 60000 }
           handler_timeout_ms: 30000
           max_messages: 1000000
           max_bytes: 1073741824
           overflow: DROP
           hold_key_on_dead_letter: true
           faults: "Alarms@hub"
           nodes: [ "hub", "shop-*" ]
           subscribe: [ "orders.*", "users.#" ]
           methods {
             name: "sample.Mail/Render"
             retry { attempts: -1 }
             handler_timeout_ms: 1
           })pb",
      &mail));
  const std::vector<admin::ApplicationSettings> read = Load(WAYBILL_EVERY_KEY).value().settings.applications;
  ASSERT_EQ(read.size(), 2U);
  EXPECT_EQ(TextOf(read[0]), TextOf(mail));
  EXPECT_EQ(TextOf(read[1]), "name: \"Shop\"\n");
}

TEST(ConfigTest, ReadsEveryKeyOfNodesAndRoutes) {
  const core::Settings settings = Load(WAYBILL_EVERY_KEY).value().settings;
  ASSERT_EQ(settings.nodes.size(), 1U);
  EXPECT_EQ(TextOf(settings.nodes[0]),
            "name: \"edge\"\naddress: \"edge.example.com:10905\"\nlinks: \"hub\"\nlinks: \"shop-*\"\n");
  admin::RouteSettings spread;
  ASSERT_TRUE(google::protobuf::TextFormat::ParseFromString(
      R"pb(name: "spread"
           nodes: "edge"
           match {
             to_node: "this"
             to_application: "Votes"
             from_node: "shop-*"
             from_application: "Gate"
             delivery: PERSISTENT
             method: "sample.Votes"
           }
           match {}
           distribution: RANDOM
           to { address: "@a" }
           to { address: "Votes@this" weight: 3 })pb",
      &spread));
  ASSERT_EQ(settings.routes.size(), 1U);
  EXPECT_EQ(TextOf(settings.routes[0]), TextOf(spread));
}

TEST(ConfigTest, ANodeListensOnItsOwnAddressByDefault) {
  const std::string nodes =
      "node = [{ name = 'edge', links = [] }, { name = 'hub', address = 'hub.example:7' }]\n";
  const auto listen = [&](const std::string& broker, std::string_view node) {
    return Parse(nodes + broker, "w.toml", node).value().listen;
  };
  EXPECT_THAT(listen("broker.node = 'hub'", ""), ElementsAre("hub.example:7"));
  EXPECT_THAT(listen("broker.node = 'edge'", "hub"), ElementsAre("hub.example:7"));
  EXPECT_THAT(listen("broker.node = 'hub'", "edge"), ElementsAre("127.0.0.1:10905"));
  EXPECT_THAT(listen("broker.listen = 'localhost:1'", "hub"), ElementsAre("localhost:1"));
  EXPECT_THAT(Error(Check(Parse(nodes, "w.toml", "hub").value())), HasSubstr("insecure = true"));
}

TEST(ConfigTest, RefusesWrongNodesAndSubscriptions) {
  const std::string hub = "[[node]]\nname = 'hub'\n";
  ExpectErrors({
      {"broker.node = 'this'", R"(w.toml:1: broker.node: "this" cannot be)"},
      {"broker.hop_limit = 256", "w.toml:1: broker.hop_limit: must be at most 255"},
      {"[[node]]\nname = 'this'", R"(w.toml:2: node.name: "this" cannot be)"},
      {hub + hub, R"(w.toml:4: node.name: "hub" is declared twice)"},
      {hub + "address = 'hub'", "w.toml:3: node.address: bad address"},
      {hub + "links = [\n'a',\n'hub']", "w.toml:5: node.links: a node cannot link to itself"},
      {"[[node]]\nname = 'shop-*'\naddress = 'a:1'", "w.toml:3: node.address: a fleet has no address"},
      {"[[application]]\nname = 'A'\nsubscribe = ['a..b']", "w.toml:3: application.subscribe: "},
      {"[[application]]\nname = 'A'\nnodes = ['a b']", "w.toml:3: application.nodes: bad node name"},
  });
}

TEST(ConfigTest, RefusesWrongRoutes) {
  const std::string route = "[[route]]\nname = 'r'\n";
  const std::string with_match = route + "match = [{}]\n";
  const std::string with_to = route + "to = [{ address = 'A' }]\n";
  const std::string whole = with_to + "match = [{}]\n";
  ExpectErrors({
      {whole + whole, R"(w.toml:6: route.name: "r" is declared twice)"},
      {whole + "distribution = 'randon'", R"(w.toml:5: route.distribution: unknown value "randon"; did you)"},
      {with_to, "w.toml:1: route.match is missing"},
      {with_to + "match = []", R"(w.toml:1: route "r" needs 1 to 1000 filters)"},
      {with_to + "match = [{ to_nod = 'a' }]", R"(w.toml:4: unknown key "to_nod" in route.match; did you)"},
      {with_to + "match = [{ from_node = '' }]", "w.toml:4: route.match.from_node: it is empty"},
      {with_to + "match = [{ method = 'a b' }]", "w.toml:4: route.match.method: bad method name"},
      {with_match + "to = [{ weight = 1 }]", "w.toml:4: route.to.address is missing"},
      {with_match + "to = [{ address = 'A@' }]", "w.toml:4: route.to.address: bad node name"},
      {with_match + "to = [{ address = 'A', weight = 0 }]", "w.toml:4: route.to.weight: must be at least 1"},
  });
}

TEST(ConfigTest, RelativeDataCountsFromTheFile) {
  const std::string path = WAYBILL_EVERY_KEY;
  EXPECT_EQ(Load(path).value().data, path.substr(0, path.rfind('/')) + "/queues");
}

TEST(ConfigTest, TakesAFileAsWindowsSavesIt) {
  const Config config =
      Parse("\xEF\xBB\xBF[broker]\r\n\r\nstorage = 'Memory'\r\nlisten = \"localhost:1\"", "w.toml").value();
  EXPECT_EQ(config.storage, Config::Storage::kMemory);
  EXPECT_THAT(config.listen, ElementsAre("localhost:1"));
}

TEST(ConfigTest, SaysWhyAFileCannotBeRead) {
  EXPECT_THAT(Error(Load(WAYBILL_EVERY_KEY ".absent").status()), HasSubstr("No such file"));
  EXPECT_THAT(Error(Load(testing::TempDir()).status()), HasSubstr("Is a directory"));
  EXPECT_THAT(Error(Load("/dev/zero").status()), HasSubstr("at most 4 MiB"));
}

TEST(ConfigTest, UnknownKeyGetsItsLineAndTheNearestKnownOne) {
  ExpectErrors({
      {"[broker]\n\nlisen = 1", R"(w.toml:3: unknown key "lisen" in broker; did you mean "listen"?)"},
      {"[Broker]", R"(w.toml:1: unknown key "Broker" outside any table; did you mean "broker"?)"},
      {"colour = 1",
       R"(w.toml:1: unknown key "colour" outside any table; use one of: broker, application, task, tls, account, node, route, telemetry)"},
      {"[[application]]\nname = 'A'\nretry = { atempts = 1 }",
       R"(w.toml:3: unknown key "atempts" in application.retry; did you mean "attempts"?)"},
  });
}

TEST(ConfigTest, RefusesWrongTypes) {
  ExpectErrors({
      {"[broker]\ninsecure = 'yes'", "w.toml:2: broker.insecure: expected true or false, not a string"},
      {"[broker]\nlisten = [\n'a:1',\n2]", "w.toml:4: broker.listen: expected a string, not a whole number"},
      {"[broker]\ncache_size = 1.5", "w.toml:2: broker.cache_size: expected a size"},
      {"[[broker]]", "w.toml:1: broker: expected a table, written [broker], not a list"},
      {"[application]", "w.toml:1: application: expected tables, each written [[application]], not a table"},
      {"[broker]\nkeep_results = 5s", "w.toml:2: not valid TOML"},
  });
}

TEST(ConfigTest, RefusesWrongValues) {
  const std::string mail = "[[application]]\nname = 'Mail'\n";
  ExpectErrors({
      {"broker.max_message_size = '513MiB'", "w.toml:1: broker.max_message_size: must be at most 512MiB"},
      {"broker.disk_reserve = 0", "w.toml:1: broker.disk_reserve: must be at least 1MiB"},
      {"broker.keep_results = 60",
       R"(w.toml:1: broker.keep_results: bad duration "60": the unit is missing)"},
      {"broker.heartbeat_timeout = '1ms'", "w.toml:1: broker.heartbeat_timeout: must be at least 100ms"},
      {"broker.storage = 'rocks'",
       R"(w.toml:1: broker.storage: unknown value "rocks"; did you mean "rocksdb"?)"},
      {"broker.node = 'a b'", "w.toml:1: broker.node: bad node name"},
      {"broker.data = ''", "w.toml:1: broker.data: bad path"},
      {"broker.listen = []", "w.toml:1: broker.listen: the list is empty"},
      {"broker.listen = '10905'", "w.toml:1: broker.listen: bad listening address"},
      {mail + "retry.attempts = 0", "w.toml:3: application.retry.attempts: must be at least 1"},
      {mail + "retry.attempts = 'many'", "w.toml:3: application.retry.attempts: unknown value"},
      {mail + "retry = { first = '2s', max = '1s' }", "w.toml:3: application.retry.max: must not be less"},
      {mail + "max_messages = -1", "w.toml:3: application.max_messages: must be at least 0"},
      {mail + "overflow = 'dorp'", R"(w.toml:3: application.overflow: unknown value "dorp")"},
      {mail + "endpoint_options.secret_env = 'WAYBILL_UNSET'",
       "w.toml:3: application.endpoint_options.secret_env: the environment variable"},
      {mail + "method = [{ name = 'A/B', max_size = 1 }]",
       R"(w.toml:3: unknown key "max_size" in application.method)"},
      {mail + "faults = 'A@'", "w.toml:3: application.faults: bad node name"},
      {mail + "method = [{ name = 'Send' }]", "w.toml:3: application.method.name: bad method name"},
      {mail + mail, R"(w.toml:4: application.name: "Mail" is declared twice)"},
      {mail + "method = [{ name = 'A/B' }, { name = 'A/B' }]",
       R"(w.toml:3: application.method.name: "A/B" is declared twice)"},
  });
}

std::string Repeated(const std::string& text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

TEST(ConfigTest, RefusesDeepNestingOfEveryKind) {
  const std::string key = "a" + Repeated(".a", 100'000);
  for (const std::string& line :
       {key + " = 1", "[" + key + "]", "[[" + key + "]]", "a = { b = 1, " + key + " = 1 }",
        "'='" + Repeated(R"( . "#,\"")", 100'000) + " = 1", "a = " + Repeated("[", 100'000),
        "a = " + Repeated("{a=", 100'000), R"(a = { b = """x"""", )" + key + " = 1 }",
        R"(a = { b = 'x\', )" + key + " = 1 }", R"(a = { b = "", )" + key + " = 1 }"}) {
    EXPECT_THAT(ErrorIn("# it's a comment\n" + line), StartsWith("w.toml:2: nested too deeply"))
        << line.substr(0, 30);
  }
  EXPECT_THAT(ErrorIn("a" + Repeated(".a", 15) + " = 1"), HasSubstr("unknown key"));
  EXPECT_THAT(ErrorIn("a" + Repeated(".a", 16) + " = 1"), HasSubstr("at most 16 parts"));
}

TEST(ConfigTest, TextsAndCommentsDoNotCountAsNesting) {
  const std::string path = Repeated("../[{", 50);
  for (const std::string quote : {"'", "\"", "'''", R"(""")"})
    EXPECT_EQ(Parse(absl::StrCat("# ", path, "\nbroker.data = ", quote, path, quote), "w.toml").value().data,
              path);
}

TEST(ConfigTest, ReportsEveryProblemInTheOrderOfTheFile) {
  EXPECT_EQ(ErrorIn("[[application]]\nnmae = 'Mail'\n[broker]\ninsecure = 1"),
            "w.toml:1: application.name is missing\n"
            "w.toml:2: unknown key \"nmae\" in application; did you mean \"name\"?\n"
            "w.toml:4: broker.insecure: expected true or false, not a whole number");
}

TEST(CheckTest, ListensBeyondLoopbackOnlyIfInsecure) {
  for (const char* local : {"127.0.0.1:0", "127.8.9.10:65535", "LocalHost:1", "[::1]:1", "unix:w.sock"}) {
    EXPECT_EQ(Check({.listen = {local}}), absl::OkStatus());
  }
  for (const char* open :
       {"0.0.0.0:1", "[::]:1", "192.0.2.1:1", "127.0.0.1.example.com:1", "localhost.example:1"}) {
    EXPECT_THAT(Error(Check({.listen = {"127.0.0.1:1", open}})), HasSubstr("insecure = true")) << open;
    EXPECT_EQ(Check({.listen = {open}, .insecure = true}), absl::OkStatus());
  }
}

TEST(CheckTest, RefusesBadNamesAndAddresses) {
  EXPECT_THAT(Error(Check({.settings = {.node = "a@b"}})), HasSubstr("bad node name"));
  EXPECT_THAT(Error(Check({.listen = {}})), HasSubstr("no address"));
  const std::vector<std::string> addresses{
      "",        "localhost", ":1",          "::1:1",      "host:", "host:65536",
      "host:-1", "host:1 ",   "1.2.3.400:1", "http://a:1", "unix:", "unix:" + std::string(108, 'x')};
  for (const std::string& address : addresses) {
    EXPECT_THAT(Error(Check({.listen = {address}, .insecure = true})), HasSubstr("bad listening address"))
        << address;
  }
}

}  // namespace
}  // namespace waybill::config
