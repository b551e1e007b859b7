// How much a node takes for a full subscriber from a neighbour that never stops publishing.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <memory>
#include <string>

#include "rpc/wire/features.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/topics.h"
#include "tests/simulation/machine.h"
#include "waybill/wire_id.h"

namespace waybill::simulation {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::Lt;

constexpr uint64_t kEventBytes = 50'000;
constexpr uint64_t kQuota = 4 * kEventBytes;
constexpr uint64_t kDiskBytes = 200 * kEventBytes;

// The test speaks for the node "shop".
class EventBacklogLimitTest : public testing::Test {
 protected:
  static core::Settings HubSettings() {
    core::Settings settings{.node = "hub", .transit_bytes = kQuota, .disk_reserve_bytes = kDiskBytes / 10};
    admin::ApplicationSettings& analytics = settings.applications.emplace_back();
    analytics.set_name("Analytics");
    analytics.add_subscribe("clicks");
    analytics.set_max_messages(1);
    admin::NodeSettings& shop = settings.nodes.emplace_back();
    shop.set_name("shop");
    shop.add_links("hub");
    return settings;
  }

  void Link(wire::Profile profile) {
    hub_.Start();
    world_.RunFor(1000);
    const auto pipe = std::make_shared<Pipe>(world_);
    const auto on_frame = [this](const wire::Frame& frame) {
      for (const wire::Landing& landing : frame.landings()) landed_ = landing.sequence();
    };
    link_ = pipe->Attach(0, {on_frame, [] {}});
    ASSERT_TRUE(hub_.Accept(pipe));
    wire::Frame frame;
    frame.mutable_link_hello()->set_protocol(wire::kProtocolVersion);
    frame.mutable_link_hello()->set_node("shop");
    frame.mutable_link_hello()->set_to("hub");
    frame.mutable_link_hello()->set_max_message_bytes(core::kMiB);
    profile.add_links()->set_node("hub");
    wire::Advert& advert = *frame.add_adverts();
    advert.set_node("shop");
    advert.set_version(1);
    advert.set_content(profile.SerializeAsString());
    link_.Send(frame);
  }

  // Returns the bytes that the hub has taken.
  uint64_t ShipUntilRefused() {
    for (uint64_t sequence = 1; sequence == landed_ + 1; ++sequence) {
      wire::Frame frame;
      wire::Shipment& shipment = *frame.add_shipments();
      shipment.set_lane(1);
      shipment.set_sequence(sequence);
      wire::Message& event = *shipment.add_messages();
      *event.mutable_id() = ToWire({"shop", 1, sequence});
      event.set_source("Till");
      event.set_destination(wire::kBrokerName);
      event.set_topic("clicks");
      event.add_subscribers("Analytics@hub");
      event.set_payload(std::string(kEventBytes, 'c'));
      link_.Send(frame);
      world_.RunFor(1000);
    }
    return landed_ * kEventBytes;
  }

  World world_{1};
  Model model_{world_, /*narrate=*/false};
  Machine hub_{world_, model_, {.settings = HubSettings(), .disk_bytes = kDiskBytes}, nullptr};
  Pipe::End link_;
  uint64_t landed_ = 0;
};

TEST_F(EventBacklogLimitTest, ANodeOfTheFirstReleaseIsHeldBackAtTwiceTheQuota) {
  Link({});
  EXPECT_EQ(ShipUntilRefused(), kEventBytes + (2 * kQuota));
}

TEST_F(EventBacklogLimitTest, ANewerNodeIsHeldBackAtHalfOfTheDisk) {
  wire::Profile profile;
  wire::ListFeatures(profile);
  Link(profile);
  EXPECT_THAT(ShipUntilRefused(), AllOf(Gt(kDiskBytes / 3), Lt(kDiskBytes / 2)));
}

}  // namespace
}  // namespace waybill::simulation
