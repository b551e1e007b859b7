// A thousand runs of the shipping sample, through crashes, an outage of the link and a deploy.
// WAYBILL_SEED chooses another order of orders and crashes.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "shipping.waybill.h"
#include "tests/shipping/sites.h"
#include "tests/support/eventually.h"
#include "waybill/admin.h"

namespace waybill::shipping_test {
namespace {

using test_support::Eventually;

enum class Fate : uint8_t {
  kPlain,
  kCoolsOff,
  kApprovedBeforeStart,
  kRejected,
  kOutOfStock,
  kNoDelivery,
  kDeclined,
  // These wait for approval until every order has been placed.
  kApprovedLate,
  kCancelled,
};

// Each batch has each of these five times.
constexpr std::array kFates{
    Fate::kPlain,      Fate::kPlain,      Fate::kCoolsOff, Fate::kApprovedBeforeStart, Fate::kRejected,
    Fate::kOutOfStock, Fate::kNoDelivery, Fate::kDeclined, Fate::kApprovedLate,        Fate::kCancelled};
constexpr int kBatches = 20;
constexpr size_t kBatchSize = 50;
constexpr int kLinkFails = 4;
constexpr int kLinkReturns = 7;
constexpr int kDeployStarts = 9;
constexpr int kDeployEnds = 12;
constexpr uint32_t kStocked = 10'000;
constexpr std::array kItems{"lamp", "chair", "desk"};
constexpr absl::Duration kWait = absl::Seconds(test_support::kPatience.count());

bool WaitsToTheEnd(Fate fate) { return fate == Fate::kApprovedLate || fate == Fate::kCancelled; }

absl::Status ExpectedStatus(Fate fate) {
  switch (fate) {
    case Fate::kRejected:
      return absl::FailedPreconditionError("the order was not approved");
    case Fate::kOutOfStock:
      return absl::FailedPreconditionError("out of stock");
    case Fate::kNoDelivery:
      return absl::FailedPreconditionError("no delivery to AQ");
    case Fate::kDeclined:
      return absl::FailedPreconditionError("the card is declined");
    case Fate::kCancelled:
      return absl::CancelledError("the sale is off");
    default:
      return absl::OkStatus();
  }
}

struct PlacedOrder {
  int batch;
  Fate fate;
  shipping::Order order;
  Call<shipping::Receipt> call;
};

// What the outside world and the depot have, or ought to have.
struct Books {
  // By the payment's name.
  std::map<std::string, std::string> payments;
  std::set<std::string> labels;
  std::map<std::string, uint64_t> dispatched;
};

uint64_t ChosenSeed() {
  const char* given = std::getenv("WAYBILL_SEED");
  return given == nullptr ? 1 : std::stoull(given);
}

class KillTest : public ::testing::Test {
 protected:
  uint32_t Between(uint32_t low, uint32_t high) {
    return low + static_cast<uint32_t>(random_() % (high - low + 1));
  }

  absl::StatusOr<shipping::Shelf> Restock(const std::string& item, uint32_t count) const {
    shipping::Items items;
    items.set_item(item);
    items.set_count(count);
    return shipping::StockProxy(client_, "Stock").Restock(items, {.timeout = kWait});
  }

  shipping::Order MakeOrder(Fate fate) {
    const bool needs_approval =
        fate == Fate::kApprovedBeforeStart || fate == Fate::kRejected || WaitsToTheEnd(fate);
    shipping::Order order;
    order.set_id(absl::StrCat("order-", orders_.size()));
    order.set_item(fate == Fate::kOutOfStock ? "unicorn" : kItems.at(Between(0, 2)));
    for (uint32_t count = Between(1, 3); count > 0; --count) order.add_countries(count == 1 ? "DE" : "FR");
    if (fate == Fate::kNoDelivery) order.add_countries("AQ");
    order.set_cents(Between(1, 9999) + (needs_approval ? 10'000 : 0));
    order.set_card(fate == Fate::kDeclined ? "4000000000000002" : "4242424242424242");
    if (fate == Fate::kCoolsOff) order.set_cooling_off_ms(Between(1, 500));
    return order;
  }

  void Decide(const shipping::Order& order, bool approved) const {
    shipping::Approval approval;
    approval.set_order(order.id());
    approval.set_approved(approved);
    shipping_.async().Approve(approval);
  }

  // Returns how many of its runs have ended, which rises by itself.
  std::shared_ptr<std::atomic<uint32_t>> PlaceBatch(int batch) {
    std::vector<Fate> fates;
    while (fates.size() < kBatchSize) fates.push_back(kFates.at(fates.size() % kFates.size()));
    std::ranges::shuffle(fates, random_);
    const auto ended = std::make_shared<std::atomic<uint32_t>>(0);
    for (const Fate fate : fates) {
      const shipping::Order order = MakeOrder(fate);
      if (fate == Fate::kApprovedBeforeStart) Decide(order, true);
      orders_.push_back({batch, fate, order, shipping_.async().Ship(order)});
      orders_.back().call.OnDone([ended](const absl::StatusOr<shipping::Receipt>& /*result*/) { ++*ended; });
      if (fate == Fate::kRejected) Decide(order, false);
    }
    return ended;
  }

  // Each process has its turn before any has a second.
  void CrashOne() {
    if (victims_.empty()) {
      victims_.resize(Sites::kProcesses);
      std::iota(victims_.begin(), victims_.end(), 0);
      std::ranges::shuffle(victims_, random_);
    }
    sites_.Crash(victims_.back());
    victims_.pop_back();
  }

  void AwaitApprovalWaits() const {
    for (const PlacedOrder& placed : orders_) {
      if (!WaitsToTheEnd(placed.fate)) continue;
      wire::RunSelection selection;
      selection.set_application("Shipping");
      selection.set_key(placed.order.id());
      absl::StatusOr<wire::RunReport> run;
      ASSERT_TRUE(Eventually([&] {
        run = admin_.GetRun(selection);
        return run.ok() && run->status() == "waiting for approval";
      })) << Describe(placed);
    }
  }

  void RunBatch(int batch) {
    if (batch == kLinkFails || batch == kLinkReturns) sites_.SetLinkDown(batch == kLinkFails);
    if (batch == kDeployStarts) {
      ASSERT_NO_FATAL_FAILURE(AwaitApprovalWaits());
      sites_.Deploy(0, "2");
    }
    if (batch == kDeployEnds) sites_.Deploy(1, "2");
    const auto ended = PlaceBatch(batch);
    ASSERT_TRUE(orders_.back().call.Accepted(kWait).ok());
    const bool is_link_down = batch >= kLinkFails && batch < kLinkReturns;
    // One crash as the batch starts or after its first few runs, and one when about half have ended.
    for (const uint32_t goal : {Between(0, 3), Between(10, 30)}) {
      ASSERT_TRUE(Eventually([&] { return is_link_down || *ended >= goal; }))
          << "in batch " << batch << Describe();
      CrashOne();
    }
  }

  void SettleWaitingOrders() {
    ASSERT_NO_FATAL_FAILURE(AwaitApprovalWaits());
    wire::RunChange cancel;
    cancel.set_application("Shipping");
    cancel.set_action(wire::RunChange::CANCEL);
    cancel.set_reason("the sale is off");
    for (const PlacedOrder& placed : orders_) {
      if (placed.fate == Fate::kApprovedLate) Decide(placed.order, true);
      if (placed.fate == Fate::kCancelled) cancel.add_runs()->set_key(placed.order.id());
    }
    const absl::StatusOr<admin::Response> response = admin_.ChangeRuns(cancel);
    ASSERT_TRUE(response.ok()) << response.status();
    EXPECT_EQ(response->affected(), kBatches * kBatchSize / kFates.size());
    for (size_t crashes = 0; crashes < Sites::kProcesses; ++crashes) CrashOne();
  }

  // Checks the order's result, and adds what it stands for to `books`.
  void CheckResult(const PlacedOrder& placed, Books& books) const {
    const absl::StatusOr<shipping::Receipt> receipt = placed.call.Result(kWait);
    const absl::Status expected = ExpectedStatus(placed.fate);
    ASSERT_EQ(receipt.status().code(), expected.code()) << receipt.status() << Describe(placed);
    EXPECT_THAT(std::string(receipt.status().message()),
                ::testing::HasSubstr(std::string(expected.message())));
    if (!receipt.ok()) return;
    const shipping::Order& order = placed.order;
    std::vector<std::string> labels;
    for (const std::string& country : order.countries())
      labels.push_back(absl::StrCat(country, "-", order.id(), "/", labels.size() + 1));
    EXPECT_THAT(receipt->labels(), ::testing::ElementsAreArray(labels));
    if (placed.batch >= kDeployEnds || (placed.batch < kDeployStarts && WaitsToTheEnd(placed.fate))) {
      EXPECT_EQ(receipt->card_checked(), placed.batch >= kDeployEnds) << Describe(placed);
    }
    books.labels.insert(labels.begin(), labels.end());
    books.dispatched[order.item()] += order.countries_size();
    EXPECT_TRUE(books.payments.emplace(receipt->payment(), absl::StrCat(order.id(), " ", order.cents(), "\n"))
                    .second);
  }

  // Whether the node has no message, dead letter or open run.
  bool IsIdle(const std::string& node) const {
    admin::Request request;
    request.set_node(node);
    request.mutable_status();
    const absl::StatusOr<admin::Response> response = admin_.Ask(request);
    if (!response.ok()) return false;
    const auto is_empty = [](const auto& queue) { return queue.messages() == 0 && queue.dead() == 0; };
    const auto has_run = [](const admin::ApplicationStatus& application) {
      return application.runs().open() > 0;
    };
    const admin::NodeStatus& status = response->status();
    return std::ranges::all_of(status.applications(), is_empty) &&
           std::ranges::all_of(status.transits(), is_empty) &&
           std::ranges::none_of(status.applications(), has_run);
  }

  void CheckBooks(const Books& expected) const {
    Books found;
    for (const auto& file : std::filesystem::directory_iterator(sites_.shop().folder().PathOf("payments"))) {
      const std::string name = file.path().filename();
      found.payments[name] = sites_.shop().folder().Read("payments/" + name);
    }
    EXPECT_EQ(found.payments, expected.payments);

    admin::Request request;
    request.set_node("depot");
    request.mutable_list_states()->set_application("Carrier");
    const absl::StatusOr<admin::Response> bookings = admin_.AskAll(request);
    ASSERT_TRUE(bookings.ok()) << bookings.status();
    for (const admin::KeyState& parcel : bookings->states()) {
      shipping::Booking booking;
      ASSERT_TRUE(booking.ParseFromString(parcel.state().value()));
      found.labels.insert(booking.label());
    }
    EXPECT_EQ(found.labels, expected.labels);

    for (const auto& [item, dispatched] : expected.dispatched) {
      const absl::StatusOr<shipping::Shelf> shelf = Restock(item, 0);
      ASSERT_TRUE(shelf.ok()) << shelf.status();
      EXPECT_EQ(shelf->dispatched(), dispatched) << item;
      EXPECT_EQ(shelf->available(), kStocked - dispatched) << item;
      EXPECT_TRUE(shelf->reserved().empty()) << shelf->DebugString();
    }
  }

  std::string Describe() const {
    std::string text = "\n";
    for (const char* node : {"shop", "depot"}) {
      text += sites_.shop().Cli({"status", "--node", node}).out;
      text += sites_.shop().Cli({"dead", "list", "--node", node, "--limit", "5"}).out;
    }
    return text + sites_.shop().Cli({"workflow", "list", "Shipping", "--state", "open", "--limit", "30"}).out;
  }

  std::string Describe(const PlacedOrder& placed) const {
    return Describe() + sites_.shop().Cli({"workflow", "show", "Shipping", placed.order.id()}).out;
  }

  const std::vector<PlacedOrder>& orders() const { return orders_; }

 private:
  std::mt19937_64 random_{ChosenSeed()};
  Sites sites_;
  const Client client_ =
      Client::Connect("Shop", {.broker = sites_.shop().address(), .connect_timeout = kWait}).value();
  const Admin admin_{client_};
  const shipping::ShippingProxy shipping_{client_, "Shipping"};
  std::vector<PlacedOrder> orders_;
  std::vector<size_t> victims_;
};

TEST_F(KillTest, AThousandRunsEndExactlyRight) {
  for (const char* item : kItems) ASSERT_TRUE(Restock(item, kStocked).ok());
  for (int batch = 0; batch < kBatches; ++batch) ASSERT_NO_FATAL_FAILURE(RunBatch(batch));
  ASSERT_NO_FATAL_FAILURE(SettleWaitingOrders());

  ASSERT_EQ(orders().size(), 1000);
  Books expected;
  for (const PlacedOrder& placed : orders()) ASSERT_NO_FATAL_FAILURE(CheckResult(placed, expected));
  EXPECT_EQ(expected.payments.size(), 500);
  ASSERT_TRUE(Eventually([&] { return IsIdle("shop") && IsIdle("depot"); })) << Describe();
  CheckBooks(expected);
}

}  // namespace
}  // namespace waybill::shipping_test
