// Each action, with each credential, on each way in. The console is a client of the HTTP API.

#include <gtest/gtest.h>

#include <functional>
#include <optional>
#include <set>
#include <tuple>

#include "absl/strings/str_replace.h"
#include "google/protobuf/util/json_util.h"
#include "mail.waybill.h"
#include "tests/client/matchers.h"
#include "tests/security/plain_call.h"
#include "tests/security/vault.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"

namespace waybill::security_test {
namespace {

using absl::StatusCode;
using story::Must;
using test_support::BrokerProcess;
using test_support::Process;

// Both are Shop's, and new for each attempt.
struct Ids {
  MessageId waiting;
  MessageId answered;
};

struct HttpRequest {
  // {waiting} and {answered} stand for the ids.
  std::string path{};
  std::optional<std::string> body{};
};

struct Action {
  std::string name;
  std::set<std::string> allowed;
  // Each is empty if that way in has no such action.
  std::function<absl::Status(const Client&, const Ids&)> stream{};
  HttpRequest http{};
  std::string grpc_method{};
  std::string grpc_request{};
};

sample::Phone AnyPhone() {
  sample::Phone phone;
  phone.set_number("+15550100");
  return phone;
}

Action AdminAction(std::string name, std::set<std::string> allowed, const std::string& json) {
  admin::Request request;
  EXPECT_TRUE(google::protobuf::util::JsonStringToMessage(json, &request).ok()) << json;
  return {
      .name = std::move(name),
      .allowed = std::move(allowed),
      .stream = [request](const Client& client, const Ids&) { return Admin(client).Ask(request).status(); },
      .http = {"/api/v1/admin", json}};
}

std::vector<Action> Actions() {
  const std::set<std::string> admin{"ops"};
  const std::set<std::string> shop{"Shop", "ops"};
  const std::set<std::string> operators{"look", "ops"};
  Action backup = AdminAction("back up", admin, R"({"backup": {}})");
  backup.http = {};
  return {{"call",
           shop,
           [](const Client& client, const Ids&) {
             return sample::MailProxy(client, "Mail").IsValidPhone(AnyPhone()).status();
           },
           {"/api/v1/call/Mail/sample.Mail/IsValidPhone", R"({"number": "+15550100"})"},
           "/sample.Mail/IsValidPhone",
           AnyPhone().SerializeAsString()},
          {"send",
           shop,
           [](const Client& client, const Ids&) { return client.Send("Inbox", "text").status(); },
           {"/api/v1/send/Inbox", "1"}},
          {"send elsewhere",
           admin,
           [](const Client& client, const Ids&) { return client.Send("Vault", "text").status(); },
           {"/api/v1/send/Vault", "1"}},
          {"enqueue",
           shop,
           nullptr,
           {"/api/v1/enqueue", R"({"Data": {"MessageType": "Inbox", "Data": "text"}})"}},
          {"retry tasks", admin, nullptr, {"/api/v1/retry", "{}"}},
          {"publish",
           shop,
           [](const Client& client, const Ids&) { return client.Publish("orders.paid", "text").status(); },
           {"/api/v1/publish/orders.paid", "1"}},
          {"publish elsewhere",
           admin,
           [](const Client& client, const Ids&) { return client.Publish("users.new", "text").status(); },
           {"/api/v1/publish/users.new", "1"}},
          {"receive", shop,
           [](const Client& client, const Ids&) { return client.Receive(absl::Minutes(1)).status(); }},
          {"read a result",
           shop,
           [](const Client& client, const Ids& ids) { return client.Attach(ids.answered).Result().status(); },
           {"/api/v1/results/{answered}"}},
          {"trace",
           {"Shop", "look", "ops"},
           [](const Client& client, const Ids& ids) { return Admin(client).Trace(ids.waiting).status(); },
           {"/api/v1/trace/{waiting}"}},
          {"cancel",
           shop,
           [](const Client& client, const Ids& ids) { return client.Cancel(ids.waiting); },
           {"/api/v1/admin", R"({"cancel": "{waiting}"})"}},
          {"scrape", operators, nullptr, {"/metrics"}},
          {"list services",
           {"Shop", "Guest", "look", "ops"},
           nullptr,
           {"/api/v1/services"},
           "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
           "\x3a\x01*"},
          AdminAction("read a schema", {"Shop", "look", "ops"}, R"({"schema": {"address": "Mail"}})"),
          AdminAction("subscribe", shop, R"({"subscribe": {"application": "Shop", "pattern": "prices.*"}})"),
          AdminAction("subscribe to more", admin,
                      R"({"subscribe": {"application": "Shop", "pattern": "prices.#"}})"),
          AdminAction("see the status", operators, R"({"status": {}})"),
          AdminAction("peek", operators, R"({"peek": {"application": "Inbox"}})"),
          AdminAction("list dead letters", operators, R"({"list_dead": {}})"),
          AdminAction("list states", operators, R"({"list_states": {"application": "Shop"}})"),
          AdminAction("drop dead letters", admin, R"({"drop_dead": {}})"),
          AdminAction("pause", admin, R"({"pause": {"application": "Inbox", "paused": true}})"),
          AdminAction("add an application", admin, R"({"add_application": {"name": "New"}})"),
          AdminAction("add a node", admin, R"({"add_node": {"name": "far"}})"),
          backup};
}

enum class Way : uint8_t { kStream, kGrpc, kHttp };
enum class Proof : uint8_t { kToken, kCertificate };

class AccessTest : public ::testing::TestWithParam<std::tuple<Way, Proof>> {
 protected:
  AccessTest() {
    Must(shop_.Send("Inbox", "first"));
    EXPECT_TRUE(test_support::Eventually([&] { return mail_.IsValidPhone(AnyPhone()).ok(); }));
    answered_ = Must(mail_.post().IsValidPhone(AnyPhone()));
  }

  // "nobody" shows nothing. "stranger" shows a wrong token, or a valid certificate that is no account's.
  ClientOptions OptionsOf(const std::string& who) const {
    ClientOptions options = vault_.OptionsFor(broker_, "ops");
    options.token.clear();
    if (who == "nobody") return options;
    if (std::get<Proof>(GetParam()) == Proof::kToken) {
      options.token = who == "stranger" ? vault_.TokenOf("ops") + "0" : vault_.TokenOf(who);
    } else {
      options.tls = vault_.FilesOf(who == "stranger" ? "nodes/hub" : "accounts/" + who);
    }
    return options;
  }

  StatusCode OverHttp(const ClientOptions& options, const HttpRequest& request, const Ids& ids) const {
    const auto fill = [&](const std::string& text) {
      return absl::StrReplaceAll(
          text, {{"{waiting}", ids.waiting.ToString()}, {"{answered}", ids.answered.ToString()}});
    };
    std::vector<std::string> curl{"/usr/bin/env",
                                  "curl",
                                  "-sS",
                                  "--noproxy",
                                  "*",
                                  "-o",
                                  "/dev/stderr",
                                  "-w",
                                  "%{http_code}",
                                  "--cacert",
                                  options.tls.authority,
                                  "https://" + broker_.http_address() + fill(request.path)};
    if (request.body) curl.insert(curl.end(), {"--json", fill(*request.body)});
    if (!options.token.empty()) curl.insert(curl.end(), {"-H", "Authorization: Bearer " + options.token});
    if (!options.tls.key.empty())
      curl.insert(curl.end(), {"--cert", options.tls.certificate, "--key", options.tls.key});
    const test_support::Finished run = test_support::RunToEnd(curl);
    if (run.out == "401") return StatusCode::kUnauthenticated;
    if (run.out == "403") return StatusCode::kPermissionDenied;
    EXPECT_TRUE(run.out.starts_with("20")) << run;
    return StatusCode::kOk;
  }

  // Nothing if this way in has no such action.
  std::optional<StatusCode> Try(const Action& action, const std::string& who) const {
    const Way way = std::get<Way>(GetParam());
    if (way == Way::kGrpc) {
      if (action.grpc_method.empty()) return std::nullopt;
      return PlainCall(OptionsOf(who), action.grpc_method, action.grpc_request);
    }
    if (way == Way::kHttp ? action.http.path.empty() : !action.stream) return std::nullopt;
    const Ids ids{Must(shop_.Send("Shop", "text")), answered_};
    if (way == Way::kHttp) return OverHttp(OptionsOf(who), action.http, ids);
    const absl::StatusOr<Client> client = Client::Connect("Shop", OptionsOf(who));
    return (client.ok() ? action.stream(*client, ids) : client.status()).code();
  }

  Vault vault_;
  BrokerProcess broker_{
      vault_.TlsTable() + vault_.AccountTable("ops", "role = 'admin'") +
      vault_.AccountTable("look", "role = 'reader'") + vault_.AccountTable("Mail") +
      vault_.AccountTable("Guest") +
      vault_.AccountTable("Shop",
                          "call = ['Mail', 'Inbox', 'Shop']\npublish = 'orders.*'\nsubscribe = 'prices.*'")};
  Process service_{
      {test_support::ProgramPath("mail_service"), "--broker", broker_.address()},
      {.environment = {{"WAYBILL_TOKEN", vault_.TokenOf("Mail")}, {"WAYBILL_CA", vault_.PathOf("ca.pem")}}}};
  Client shop_ = vault_.Connect(broker_, "Shop");
  sample::MailProxy mail_{shop_, "Mail"};
  MessageId answered_;
};

TEST_P(AccessTest, EachActionTakesItsRole) {
  int attempts = 0;
  for (const Action& action : Actions()) {
    for (const std::string who : {"nobody", "stranger", "Guest", "Shop", "look", "ops"}) {
      const std::optional<StatusCode> got = Try(action, who);
      if (!got) continue;
      ++attempts;
      StatusCode wanted = action.allowed.contains(who) ? StatusCode::kOk : StatusCode::kPermissionDenied;
      if (who == "nobody" || who == "stranger") wanted = StatusCode::kUnauthenticated;
      EXPECT_EQ(*got, wanted) << who << " tries to " << action.name;
    }
  }
  EXPECT_GE(attempts, 12);
  for (const char* account : {"Guest", "Shop", "look", "ops"})
    EXPECT_THAT(broker_.process().err(), ::testing::Not(::testing::HasSubstr(vault_.TokenOf(account))));
}

std::string NameOf(const ::testing::TestParamInfo<std::tuple<Way, Proof>>& info) {
  const auto [way, proof] = info.param;
  const std::string name = way == Way::kStream ? "Stream" : (way == Way::kGrpc ? "Grpc" : "Http");
  return name + (proof == Proof::kToken ? "WithToken" : "WithCertificate");
}

INSTANTIATE_TEST_SUITE_P(WaysIn, AccessTest,
                         ::testing::Combine(::testing::Values(Way::kStream, Way::kGrpc, Way::kHttp),
                                            ::testing::Values(Proof::kToken, Proof::kCertificate)),
                         NameOf);

}  // namespace
}  // namespace waybill::security_test
