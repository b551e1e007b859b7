// Admin requests that name no node, about a partitioned application.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/simulation/partition_network.h"

namespace waybill::simulation {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

// Its requests go to the node that only sends.
class PartitionAdminTest : public testing::Test {
 protected:
  static constexpr int kSender = 3;
  static constexpr uint64_t kCalls = PartitionNetwork::kKeys;

  void SetUp() override { network_.Settle(); }

  wire::Answer Ask(const admin::Request& request) { return network_.caller(kSender).AskAndWait(request); }

  // Joins the pages, and stops at an error. `selection` is in `request`.
  wire::Answer AskAll(const admin::Request& request, admin::Selection& selection) {
    wire::Answer all;
    do {
      const uint64_t affected = all.response().affected();
      const wire::Answer page = Ask(request);
      if (page.has_error()) return page;
      all.mutable_response()->MergeFrom(page.response());
      all.mutable_response()->set_affected(affected + page.response().affected());
      selection.set_cursor(page.response().cursor());
    } while (!selection.cursor().empty());
    return all;
  }

  std::vector<wire::Id> SendToEachKey(const std::string& payload, int64_t delay_ms = 0) {
    std::vector<wire::Id> ids;
    for (int key = 0; key < PartitionNetwork::kKeys; ++key) {
      wire::Message message;
      message.set_key(PartitionNetwork::KeyOf(key));
      message.set_payload(payload);
      message.set_delay_ms(delay_ms);
      ids.push_back(network_.caller(kSender).Queue(std::move(message)));
    }
    network_.world().RunFor(1000);
    return ids;
  }

  wire::Answer Pause(bool paused) {
    admin::Request request;
    request.mutable_pause()->set_application(kDiary);
    request.mutable_pause()->set_paused(paused);
    return Ask(request);
  }

  wire::Answer Purge() {
    admin::Request request;
    request.mutable_purge()->set_application(kDiary);
    return AskAll(request, *request.mutable_purge());
  }

  admin::NodeStatus Status() {
    admin::Request request;
    request.mutable_status()->set_partition_totals(true);
    request.mutable_status()->set_method_stats(true);
    return Ask(request).response().status();
  }

  admin::ApplicationStatus Totals() {
    const admin::NodeStatus status = Status();
    for (const admin::ApplicationStatus& application : status.applications()) {
      if (application.settings().name() == kDiary) return application;
    }
    return {};
  }

  void CutOff(int node, Millis span) {
    network_.Isolate(node, span);
    network_.world().RunFor(500);
  }

  PartitionNetwork network_{21, {.holds_keys = false}};
};

TEST_F(PartitionAdminTest, TheStatusHasTotalsAndEachNodesShare) {
  SendToEachKey("p");
  SendToEachKey("p", /*delay_ms=*/600'000);
  const admin::ApplicationStatus totals = Totals();
  EXPECT_EQ(totals.instances(), 3U);
  EXPECT_EQ(totals.handled(), kCalls);
  EXPECT_EQ(totals.delayed(), kCalls);
  ASSERT_EQ(totals.method_stats_size(), 1);
  EXPECT_EQ(totals.method_stats(0).handled().count(), kCalls);
  EXPECT_THAT(totals.warnings(), ElementsAre());

  const admin::NodeStatus status = Status();
  EXPECT_EQ(status.transits_size(), 0);
  uint32_t owned = 0;
  uint64_t handled = 0;
  for (const admin::PartitionedStatus::Share& share : status.partitioned(0).shares()) {
    owned += share.owned();
    handled += share.application().handled();
  }
  EXPECT_EQ(owned, 4U);
  EXPECT_EQ(handled, kCalls);
}

TEST_F(PartitionAdminTest, ASilentNodeDelaysOnlyTheFirstStatus) {
  network_.machine(1).StallDisk(8000);
  SendToEachKey("p");
  for (const Millis limit : {2500, 500}) {
    const Millis start = network_.world().now();
    EXPECT_THAT(Totals().warnings(), ElementsAre(HasSubstr("node n1 did not answer")));
    EXPECT_LT(network_.world().now() - start, limit);
  }
  EXPECT_TRUE(network_.RunUntil([&] { return Totals().handled() == kCalls; }));
}

TEST_F(PartitionAdminTest, AChangeStillWaitsForANodeThatWasSlow) {
  network_.machine(1).StallDisk(3500);
  SendToEachKey("p");
  ASSERT_THAT(Totals().warnings(), ElementsAre(HasSubstr("node n1 did not answer")));
  EXPECT_FALSE(Pause(true).has_error());
}

TEST_F(PartitionAdminTest, AnIdIsFoundOnAnyNode) {
  for (const wire::Id& id : SendToEachKey("d")) {
    admin::Request request;
    *request.mutable_edit_dead()->mutable_id() = id;
    request.mutable_edit_dead()->set_payload("p");
    EXPECT_EQ(Ask(request).response().affected(), 1U);
    *request.mutable_retry_dead()->mutable_id() = id;
    EXPECT_EQ(Ask(request).response().affected(), 1U);
    EXPECT_THAT(Ask(request).error().message(), HasSubstr("no dead letter"));
  }
  EXPECT_EQ(Totals().handled(), kCalls);

  ASSERT_FALSE(Pause(true).has_error());
  for (const wire::Id& id : SendToEachKey("p")) {
    admin::Request request;
    *request.mutable_cancel() = id;
    EXPECT_EQ(Ask(request).response().affected(), 1U);
    EXPECT_THAT(Ask(request).error().message(), HasSubstr("too late"));
  }
  EXPECT_EQ(Totals().messages(), 0U);
}

TEST_F(PartitionAdminTest, SeveralIdsMayBeOnSeveralNodes) {
  admin::Request request;
  for (const wire::Id& id : SendToEachKey("d")) *request.mutable_drop_dead()->add_ids() = id;
  EXPECT_EQ(AskAll(request, *request.mutable_drop_dead()).response().affected(), kCalls);
  EXPECT_THAT(AskAll(request, *request.mutable_drop_dead()).error().message(), HasSubstr("no dead letter"));
}

TEST_F(PartitionAdminTest, AListFailsAtANodeThatIsDownOrNamesIt) {
  SendToEachKey("d");
  admin::Request request;
  admin::Selection& all = *request.mutable_list_dead();
  EXPECT_EQ(AskAll(request, all).response().messages_size(), PartitionNetwork::kKeys);

  CutOff(0, 60'000);
  EXPECT_THAT(AskAll(request, all).error().message(), HasSubstr("node \"n0\", which has a part"));
  all.clear_cursor();
  request.set_allow_partial(true);
  const admin::Response rest = AskAll(request, all).response();
  std::set<std::string> nodes;
  for (const admin::MessageReport& letter : rest.messages()) nodes.insert(letter.node());
  EXPECT_THAT(nodes, ElementsAre("n1", "n2"));
  ASSERT_EQ(rest.unanswered_size(), 1);
  EXPECT_EQ(rest.unanswered(0).node(), "n0");
}

TEST_F(PartitionAdminTest, APauseNamesTheNodeThatItHasNotReached) {
  CutOff(1, 3000);
  EXPECT_THAT(Pause(true).error().message(), HasSubstr("done on n0, n2, but not confirmed by n1"));
  network_.world().RunFor(20'000);
  EXPECT_THAT(Totals().warnings(), ElementsAre(HasSubstr("node n1 is not paused")));
  EXPECT_FALSE(Pause(false).has_error());
  EXPECT_FALSE(Totals().paused());
}

TEST_F(PartitionAdminTest, APausedPartitionMovesOnlyToANodeThatIsPausedToo) {
  ASSERT_FALSE(Pause(true).has_error());
  SendToEachKey("p");
  network_.Reload(4, {"n0", "n1", "n2", "n3"});
  network_.AddInstance(3, [](const wire::Message& /*message*/, wire::Frame& /*frame*/) {});
  network_.world().RunFor(5000);
  ASSERT_EQ(Ask(PartitionNetwork::Move(0, 3)).response().affected(), 1U);
  network_.world().RunFor(20'000);
  EXPECT_EQ(network_.List().partitions(0).owner(), "n0");
  EXPECT_EQ(network_.List().partitions(0).moving_to(), "");

  ASSERT_FALSE(Pause(true).has_error());
  network_.MoveNow(0, 3);
  EXPECT_EQ(network_.List().partitions(0).owner(), "n3");
  EXPECT_EQ(Totals().messages(), kCalls);
  EXPECT_EQ(Totals().handled(), 0U);
}

TEST_F(PartitionAdminTest, APurgeTakesDelayedCallsTooAndNeedsEveryNode) {
  ASSERT_FALSE(Pause(true).has_error());
  SendToEachKey("p");
  SendToEachKey("p", /*delay_ms=*/600'000);
  CutOff(2, 3000);
  EXPECT_THAT(Purge().error().message(), HasSubstr("node \"n2\""));
  network_.world().RunFor(20'000);
  EXPECT_EQ(Purge().response().affected(), 2 * kCalls);
  EXPECT_EQ(Totals().messages(), 0U);
}

TEST_F(PartitionAdminTest, AMoveRefusesAPurgeUntilItIsCalledOff) {
  ASSERT_EQ(network_.List().partitions(0).owner(), "n0");
  network_.machine(1).StallDisk(5000);
  EXPECT_EQ(Ask(PartitionNetwork::Move(0, 1)).response().affected(), 1U);
  network_.world().RunFor(500);
  EXPECT_THAT(Purge().error().message(), HasSubstr("are moving"));
  EXPECT_EQ(Ask(PartitionNetwork::Move(0, 0)).response().affected(), 1U);
  network_.world().RunFor(10'000);
  EXPECT_EQ(network_.List().partitions(0).epoch(), 1U);
  EXPECT_FALSE(Purge().has_error());
}

TEST_F(PartitionAdminTest, ASubscriptionGoesToTheFirstNodeAndARemovalIsRefused) {
  admin::Request request;
  request.mutable_subscribe()->set_application(kDiary);
  request.mutable_subscribe()->set_pattern("news.*");
  EXPECT_FALSE(Ask(request).has_error());
  EXPECT_THAT(Totals().subscriptions(), Contains(testing::Property(&wire::Subscription::pattern, "news.*")));
  request.mutable_remove_application()->set_name(kDiary);
  EXPECT_THAT(Ask(request).error().message(), HasSubstr("is partitioned"));
}

}  // namespace
}  // namespace waybill::simulation
