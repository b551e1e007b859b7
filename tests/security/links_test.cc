#include <gtest/gtest.h>

#include <filesystem>
#include <optional>

#include "rpc/wire/status.h"
#include "tests/client/matchers.h"
#include "tests/security/raw_connection.h"
#include "tests/security/vault.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"
#include "waybill/wire.pb.h"

namespace waybill::security_test {
namespace {

using enum absl::StatusCode;
using story::Fails;
using story::IsOk;
using story::Must;
using test_support::BrokerProcess;
using test_support::Eventually;
using ::testing::HasSubstr;

wire::Message MessageFrom(const std::string& node, uint64_t number) {
  wire::Message message;
  message.mutable_id()->set_node(node);
  message.mutable_id()->set_stream(1);
  message.mutable_id()->set_number(number);
  message.set_source("Till");
  message.set_destination("Inbox@hub");
  message.set_payload("from " + node);
  return message;
}

admin::Request StatusOf(const std::string& node) {
  admin::Request request;
  request.mutable_status();
  request.set_node(node);
  return request;
}

class LinksTest : public ::testing::Test {
 protected:
  std::string Common(const std::string& node) const {
    return "broker.node = '" + node + "'\n" + vault_.TlsTable() +
           vault_.AccountTable("ops", "role = 'admin'");
  }
  std::string HubConfig(const std::string& more = "") const {
    return Common("hub") + "[[node]]\nname = 'hub'\nlinks = ['edge', 'other']\n" + more;
  }
  std::string LeafConfig(const std::string& node) const {
    return Common(node) +
           absl::StrCat("[[node]]\nname = 'hub'\naddress = '", hub_.address(), "'\nlinks = '", node, "'\n");
  }

  Vault vault_;
  BrokerProcess hub_{HubConfig()};
  Client inbox_ = vault_.Connect(hub_, "ops", "Inbox");
};

TEST_F(LinksTest, LeavesReachEachOtherThroughTheHubButAdministerNothing) {
  const BrokerProcess edge(LeafConfig("edge"));
  const BrokerProcess other(LeafConfig("other"));
  const Client till = vault_.Connect(edge, "ops", "Till");
  const Client stock = vault_.Connect(other, "ops", "Stock");
  Must(stock.OnMessage([](Context& context, const std::string&) { return context.caller().ToString(); }));
  ASSERT_TRUE(Eventually([&] { return till.Request("Stock@other", "").value_or("") == "Till@edge"; }));
  const auto call = till.Start("Stock@other", {.wants_result = true});
  EXPECT_EQ(Must(call.Result(kWait)), "Till@edge");
  EXPECT_EQ(Must(Admin(till).Trace(call.id())).node(), "other");

  EXPECT_THAT(Admin(inbox_).Ask(StatusOf("edge")), IsOk());
  EXPECT_THAT(Admin(till).Ask(StatusOf("hub")), Fails(kPermissionDenied, "is a leaf"));
  EXPECT_THAT(Admin(till).Ask(StatusOf("other")), Fails(kPermissionDenied, "is a leaf"));
  hub_.Reload(HubConfig("[[node]]\nname = 'edge'\nleaf = false\n"));
  EXPECT_TRUE(Eventually([&] { return Admin(till).Ask(StatusOf("other")).ok(); }));
}

TEST_F(LinksTest, ANodesNameIsBoundToItsCertificate) {
  const Vault foreign;
  TlsOptions forged = foreign.FilesOf("nodes/edge");
  forged.authority = vault_.PathOf("ca.pem");
  EXPECT_THAT(Neighbour(hub_, vault_.FilesOf("nodes/edge"), "edge").status(), IsOk());
  EXPECT_THAT(Neighbour(hub_, vault_.FilesOf("nodes/edge"), "other").status(),
              Fails(kUnauthenticated, "node/edge"));
  EXPECT_THAT(Neighbour(hub_, vault_.FilesOf("accounts/ops"), "edge").status(),
              Fails(kUnauthenticated, "account/ops"));
  EXPECT_THAT(Neighbour(hub_, {.authority = forged.authority}, "edge").status(),
              Fails(kUnauthenticated, "no certificate"));
  EXPECT_FALSE(Neighbour(hub_, forged, "edge").status().ok());
  EXPECT_FALSE(Neighbour(hub_, {}, "edge").status().ok());
}

TEST_F(LinksTest, ALeafSpeaksForItselfAlone) {
  Neighbour edge(hub_, vault_.FilesOf("nodes/edge"), "edge");
  wire::Frame frame;
  wire::Advert& advert = *frame.add_adverts();
  wire::Profile profile;
  profile.add_applications()->set_name("Forged");
  profile.add_links()->set_node("hub");
  advert.set_node("other");
  advert.set_version(1);
  advert.set_content(profile.SerializeAsString());
  wire::Shipment& shipment = *frame.add_shipments();
  shipment.set_lane(1);
  shipment.set_sequence(1);
  *shipment.add_messages() = MessageFrom("other", 1);
  *shipment.add_messages() = MessageFrom("edge", 2);
  (*frame.add_calls() = MessageFrom("other", 3)).set_ttl_ms(60'000);
  *frame.add_awaits() = MessageFrom("hub", 4).id();
  const wire::Frame& received = edge.Exchange(frame, [](const wire::Frame& so_far) {
    return so_far.results_size() == 2 && !so_far.landings().empty();
  });

  ASSERT_EQ(received.results_size(), 2);
  for (const wire::Result& result : received.results())
    EXPECT_THAT(wire::Decode(result.error()), Fails(kPermissionDenied, "may not speak for"));
  EXPECT_EQ(Must(inbox_.Receive(kWait)).payload(), "from edge");
  admin::Request dead;
  dead.mutable_list_dead();
  const admin::Response letters = Must(Admin(inbox_).Ask(dead));
  ASSERT_EQ(letters.messages_size(), 1);
  EXPECT_EQ(letters.messages(0).message().payload(), "from other");
  EXPECT_EQ(letters.messages(0).message().id().node(), "edge");
  EXPECT_THAT(Must(Admin(inbox_).Ask(StatusOf(""))).DebugString(), ::testing::Not(HasSubstr("Forged")));
}

TEST_F(LinksTest, CallersHoldForMessagesFromAfar) {
  hub_.Reload(HubConfig("[[application]]\nname = 'Inbox'\ncallers = 'Till@edge'\n"));
  hub_.process().AwaitLine("reloaded");
  const BrokerProcess edge(LeafConfig("edge"));
  const Client other = vault_.Connect(edge, "ops", "Other");
  const MessageId barred = Must(other.Send("Inbox@hub", "barred"));
  Must(vault_.Connect(edge, "ops", "Till").Send("Inbox@hub", "allowed"));
  EXPECT_EQ(Must(inbox_.Receive(kWait)).payload(), "allowed");
  EXPECT_THAT(Must(Admin(other).Trace(barred)).last_error().message(), HasSubstr("leave out Other@edge"));
}

TEST_F(LinksTest, ATopicGetsPastCallersOnlyWithASubscription) {
  hub_.Reload(HubConfig("[[application]]\nname = 'Inbox'\ncallers = []\nsubscribe = 'wanted'\n"));
  hub_.process().AwaitLine("reloaded");
  wire::Frame frame;
  wire::Shipment& shipment = *frame.add_shipments();
  shipment.set_lane(1);
  shipment.set_sequence(1);
  for (const char* topic : {"unwanted", "wanted"}) {
    wire::Message& event = *shipment.add_messages() = MessageFrom("edge", shipment.messages_size() + 1);
    event.set_topic(topic);
    event.set_routed(true);
  }
  Neighbour(hub_, vault_.FilesOf("nodes/edge"), "edge").Exchange(frame, [](const wire::Frame& received) {
    return !received.landings().empty();
  });
  EXPECT_EQ(Must(inbox_.Receive(kWait)).context().topic(), "wanted");
}

TEST_F(LinksTest, AStrangersFirstFrameIsShort) {
  const TlsOptions tls{.authority = vault_.PathOf("ca.pem")};
  EXPECT_THAT(Neighbour(hub_, tls, std::string(100'000, 'x')).status(),
              Fails(kInvalidArgument, "limit of 16384 bytes"));
}

TEST_F(LinksTest, NewCertificatesHoldWithoutARestart) {
  const Vault renewed;
  ClientOptions options = vault_.OptionsFor(hub_, "ops");
  options.tls.authority = renewed.PathOf("ca.pem");
  options.connect_timeout = absl::Seconds(1);
  EXPECT_THAT(Client::Connect("Shop", options), Fails(kUnavailable, ""));
  for (const char* file : {"ca.pem", "nodes/hub.key", "nodes/hub.pem"})
    std::filesystem::copy(renewed.PathOf(file), vault_.PathOf(file),
                          std::filesystem::copy_options::overwrite_existing);
  EXPECT_TRUE(Eventually([&] { return Client::Connect("Shop", options).ok(); }));
  EXPECT_THAT(inbox_.Send("Inbox", "still connected"), IsOk());
}

TEST(PlainLinksTest, AreNoWayPastAccounts) {
  const Vault vault;
  const BrokerProcess hub("broker.node = 'hub'\n[[node]]\nname = 'hub'\nlinks = 'edge'\n" +
                          vault.AccountTable("Shop"));
  EXPECT_THAT(Neighbour(hub, {}, "edge").status(), Fails(kUnauthenticated, "takes links only with [tls]"));
}

}  // namespace
}  // namespace waybill::security_test
