// Exports, and runs that restart or hold payloads which are hard to mask.

#include <future>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "google/protobuf/util/json_util.h"
#include "gtest/gtest.h"
#include "rounds.waybill.h"
#include "samples/shipping/shipping.h"
#include "tests/shipping/sites.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"
#include "waybill/testing/replay.h"

namespace waybill::shipping_test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kSecret = "top-secret";

// Its type is not in the schema of Rounds.
shipping::Order ForeignSecret() {
  shipping::Order order;
  order.set_card(kSecret);
  return order;
}

rounds::Wallet FullWallet() {
  rounds::Card card;
  card.set_holder("visible");
  card.set_pin(kSecret);
  rounds::Wallet wallet;
  *wallet.mutable_first() = *wallet.add_others() = (*wallet.mutable_by_name())["spare"] = card;
  wallet.add_things()->PackFrom(card);
  wallet.add_things()->PackFrom(ForeignSecret());
  return wallet;
}

class RoundsWorkflow : public rounds::RoundsSkeleton {
 public:
  Task<rounds::Wallet> Play(Workflow& flow, rounds::Game game) override {
    const absl::StatusOr<rounds::Game> next = co_await flow.Signal(rounds::RoundsMethods::kNext);
    if (!next.ok()) co_return next.status();
    if (game.rounds_left() > 0) {
      game.set_rounds_left(game.rounds_left() - 1);
      co_return flow.Restart(game);
    }
    const absl::StatusOr<shipping::Order> foreign =
        co_await flow.Run("fetch", [](Step&) { return ForeignSecret(); });
    if (!foreign.ok()) co_return foreign.status();
    co_return game.wallet();
  }
};

class RoundsTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(application_.Add(workflow_).Start(), absl::OkStatus()); }

  // Nobody keeps the result of this start.
  void StartOneWay(uint32_t rounds_left, const rounds::Wallet& wallet) {
    game_.set_id("game");
    game_.set_rounds_left(rounds_left);
    *game_.mutable_wallet() = wallet;
    const RawCall call{.method = rounds::RoundsMethods::kPlay.name, .payload = game_.SerializeAsString()};
    ASSERT_EQ(application_.client().Start("Rounds", call, {.key = "game"}).Accepted().status(),
              absl::OkStatus());
  }

  void PlayRound() const {
    ASSERT_EQ(rounds::RoundsProxy(application_.client(), "Rounds").Next(game_), absl::OkStatus());
  }

  std::string Get(const std::string& route, const std::string& query = "") const {
    return test_support::RunToEnd(
               {"/usr/bin/curl", "--silent", "--include", "--noproxy", "*",
                absl::StrCat(broker_.http_address(), "/api/v1/workflows/", route, "/Rounds?key=game", query)})
        .out;
  }

  test_support::BrokerProcess broker_;

 private:
  RoundsWorkflow workflow_;
  ServiceApplication application_{"Rounds", {.broker = broker_.address()}};
  rounds::Game game_;
};

TEST_F(RoundsTest, WaitingByKeyFollowsRestartsAndNeedsNoKeptResult) {
  rounds::Wallet wallet;
  wallet.mutable_first()->set_holder("winner");
  StartOneWay(2, wallet);
  std::future<std::string> result =
      std::async(std::launch::async, [&] { return Get("result", "&wait=50s"); });
  for (const char* restarts : {R"("restarts":0)", R"("restarts":1)", R"("restarts":2)"}) {
    ASSERT_TRUE(test_support::Eventually([&] { return Get("status").find(restarts) != std::string::npos; }));
    PlayRound();
  }
  EXPECT_THAT(result.get(), AllOf(HasSubstr("200 OK"), HasSubstr(R"("holder":"winner")")));
}

TEST_F(RoundsTest, NoViewShowsASensitiveFieldAtAnyDepthOrInAnUnknownType) {
  StartOneWay(1, FullWallet());
  PlayRound();
  PlayRound();
  EXPECT_THAT(Get("result"), AllOf(HasSubstr("200 OK"), Not(HasSubstr(kSecret))));
  EXPECT_THAT(Get("show"), AllOf(HasSubstr("payload_hidden_bytes"), Not(HasSubstr(kSecret))));
  EXPECT_THAT(Get("export"), HasSubstr("waybill-warning: left out 1 payload"));

  const test_support::Finished exported = broker_.Cli({"workflow", "export", "Rounds"});
  EXPECT_THAT(exported.err, HasSubstr("left out 1 payload"));
  const std::vector<std::string> lines = test_support::Lines(exported.out);
  ASSERT_EQ(lines.size(), 2);
  for (const std::string& line : lines) {
    wire::ExportedRun journal;
    ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(line, &journal).ok());
    EXPECT_THAT(journal.SerializeAsString(), Not(HasSubstr(kSecret)));
    rounds::Game input;
    rounds::Card packed;
    ASSERT_TRUE(input.ParseFromString(journal.entries(0).payload()));
    EXPECT_EQ(input.wallet().by_name().at("spare").holder(), "visible");
    EXPECT_TRUE(input.wallet().things(0).UnpackTo(&packed) && packed.holder() == "visible");
  }
}

TEST(ExportTest, AReplayOfTheSamplesJournalsFindsTheCarelessRelease) {
  const Sites sites;
  const Client client = Client::Connect("Shop", {.broker = sites.shop().address()}).value();
  shipping::Items items;
  items.set_item("lamp");
  items.set_count(1);
  ASSERT_TRUE(shipping::StockProxy(client, "Stock").Restock(items).ok());
  shipping::Order order;
  order.set_item("lamp");
  order.add_countries("DE");
  order.set_card("4242424242424242");
  for (const std::string id : {"in-stock", "sold-out"}) {
    order.set_id(id);
    ASSERT_EQ(shipping::ShippingProxy(client, "Shipping").Ship(order).ok(), id == "in-stock");
  }

  const std::string path =
      sites.shop().folder().Write("journals.jsonl", sites.shop().Cli({"workflow", "export", "Shipping"}).out);
  const auto replay = [&](shipping::Release release) {
    return testing::ReplayJournals(shipping::ShippingWorkflow(shipping::CardProvider("unused"), release),
                                   path);
  };
  EXPECT_EQ(replay(shipping::Release::kSecond).value_or(0), 2);
  EXPECT_THAT(replay(shipping::Release::kCareless).status().ToString(),
              AllOf(HasSubstr("in-stock"), HasSubstr("sold-out"), HasSubstr("check card")));
}

}  // namespace
}  // namespace waybill::shipping_test
