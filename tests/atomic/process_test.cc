// Real brokers and services: the samples, and sagas and a router whose processes are killed at random.
#include <algorithm>
#include <csignal>
#include <iostream>
#include <map>
#include <optional>
#include <random>

#include "absl/strings/str_cat.h"
#include "orders.waybill.h"
#include "tests/atomic/fixture.h"
#include "tests/support/broker_process.h"

namespace waybill::atomic_test {
namespace {

using test_support::BrokerProcess;
using test_support::Finished;
using test_support::Process;
using test_support::ProgramPath;

Client Connect(const BrokerProcess& broker, const std::string& application) {
  return Client::Connect(application, {.broker = broker.address(), .timeout = absl::Minutes(1)}).value();
}

TEST(SampleTest, TheOrdersRunOnTwoBrokers) {
  const Finished run = test_support::RunToEnd({WAYBILL_SOURCE_DIR "/samples/orders/run.sh", ProgramPath("")});

  ASSERT_EQ(run.exit_code, 0) << run;
  EXPECT_THAT(
      test_support::Lines(run.out),
      ::testing::IsSupersetOf({"order-1: orders.completed", "order-2: orders.compensated (out of stock)",
                               "order-3: orders.compensated (not enough money)",
                               "order-4: orders.compensated (timed out in CHARGING)",
                               R"({"available":"8","held":{},"spent":"2"})",
                               R"({"available":"2000","held":{},"spent":"3000"})"}))
      << run;
}

TEST(SampleTest, TheLogRouterSortsByLevel) {
  const BrokerProcess broker;
  const Process router({ProgramPath("log_router")}, broker.process_options());
  ASSERT_EQ(broker.Cli({"send", "Logs", "--lines"}, "INFO up\nnoise\nERROR full\n").exit_code, 0);

  EXPECT_EQ(broker.Cli({"receive", "Archive", "--count", "2"}).out, "INFO up\nERROR full\n");
  EXPECT_EQ(broker.Cli({"receive", "Pager", "--count", "1"}).out, "ERROR full\n");
  EXPECT_THAT(broker.Cli({"dead", "list", "Logs"}).out, HasSubstr("unroutable"));
  router.Signal(SIGTERM);
  EXPECT_EQ(router.Wait(), 0);
}

// One instance of atomic_worker, with the same Start() and Kill() as a broker.
class Worker {
 public:
  Worker(const BrokerProcess& broker, std::string application)
      : broker_(broker), application_(std::move(application)) {
    Start();
  }

  void Start() {
    process_.emplace(Texts{ProgramPath("atomic_worker"), application_}, broker_.process_options());
  }
  void Kill() {
    process_->Signal(SIGKILL);
    EXPECT_EQ(process_->Wait(), 128 + SIGKILL) << process_->err();
  }

 private:
  const BrokerProcess& broker_;
  std::string application_;
  std::optional<Process> process_;
};

template <typename Victim>
void Crash(Victim& victim) {
  victim.Kill();
  victim.Start();
}

class CrashTest : public ::testing::Test {
 protected:
  // The seed is GoogleTest's, so --gtest_random_seed repeats the choices, though not the timing.
  int Roll(int from, int to) { return std::uniform_int_distribution(from, to)(random_); }

  std::mt19937 random_{static_cast<unsigned>(::testing::UnitTest::GetInstance()->random_seed())};
};

// Takes so many messages from an application's queue, which must then be empty.
Texts Drain(const BrokerProcess& broker, const std::string& application, size_t count) {
  const Client client = Connect(broker, application);
  EXPECT_EQ(Inspector(Admin(client)).Queue(application).messages(), count) << application;
  Journal journal;
  const auto note = [&](Context&, const std::string& payload) { return journal.Add(payload).ToString(); };
  EXPECT_EQ(client.OnMessage(note), absl::OkStatus());
  const Texts payloads = journal.Await(count);
  EXPECT_EQ(client.Close(), absl::OkStatus());
  return payloads;
}

void ExpectMultiplesOf(size_t step, const Texts& payloads) {
  for (size_t i = 0; i < payloads.size(); ++i) ASSERT_EQ(payloads[i], std::to_string(i * step));
}

TEST_F(CrashTest, AKilledRouterMovesEachMessageOnceAndInOrder) {
  constexpr uint64_t kMessages = 100'000;
  BrokerProcess broker;
  const Client client = Connect(broker, "Sender");
  const Inspector inspector{Admin(client)};
  for (uint64_t i = 0; i + 1 < kMessages; ++i) client.Start("In", {.payload = std::to_string(i)});
  ASSERT_TRUE(client.Send("In", std::to_string(kMessages - 1)).ok());

  Worker router(broker, "In");
  int kills_in_flight = 0;
  for (uint64_t left = kMessages; left > 0;) {
    const uint64_t goal = left - std::min<uint64_t>(left, Roll(1, 4000));
    ASSERT_TRUE(Eventually([&] { return inspector.Queue("In").messages() <= goal; })) << left << " are left";
    if (kills_in_flight % 4 == 3) Crash(broker);
    router.Kill();
    left = inspector.Queue("In").messages();
    if (left > 0) ++kills_in_flight;
    router.Start();
  }

  std::cout << kills_in_flight << " kills while messages were left\n";
  EXPECT_GE(kills_in_flight, 4);
  EXPECT_THAT(inspector.Dead(""), IsEmpty());
  ExpectMultiplesOf(1, Drain(broker, "Out", kMessages));
  ExpectMultiplesOf(10, Drain(broker, "Tenth", kMessages / 10));
}

std::string OrdersConfig(const std::string& node, const std::string& depot_address_line) {
  return absl::StrCat("broker.node = '", node, "'\n", R"(
    application = [{ name = "Shop", nodes = ["front"], subscribe = ["orders.*"] },
                   { name = "Orders", nodes = ["front"] },
                   { name = "Stock", nodes = ["depot"] },
                   { name = "Payment", nodes = ["depot"] }]
    [[node]]
    name = "front"
    links = ["depot"]
    [[node]]
    name = "depot"
  )",
                      depot_address_line);
}

class SagaCrashTest : public CrashTest {
 protected:
  static constexpr int kOrders = 10'000;
  static constexpr int kWave = 400;
  static constexpr int kSlowOrders = 10;
  // The first item is scarce and the first customer poor. The rest have enough.
  static constexpr int kItems = 50;
  static constexpr int kCustomers = 100;

  // What each item or customer started with, and what its completed orders took.
  struct Expected {
    uint32_t opening = 0;
    uint32_t spent = 0;
  };

  sample::Book Restock(const std::string& item, uint32_t count) {
    sample::Items items;
    items.set_item(item);
    items.set_count(count);
    return sample::StockProxy(shop_, "Stock").Restock(items).value();
  }

  sample::Book Deposit(const std::string& customer, uint32_t cents) {
    sample::Money money;
    money.set_customer(customer);
    money.set_cents(cents);
    return sample::PaymentProxy(shop_, "Payment").Deposit(money).value();
  }

  void OpenBooks() {
    for (int i = 0; i < kItems; ++i) shelves_[absl::StrCat("item-", i)].opening = i == 0 ? 20 : 5'000;
    for (int i = 0; i < kCustomers; ++i)
      accounts_[absl::StrCat("customer-", i)].opening = i == 0 ? 900 : 900'000;
    for (int i = 0; i < kSlowOrders; ++i) accounts_[absl::StrCat("slow-", i)].opening = 900'000;
    for (const auto& [item, shelf] : shelves_) Restock(item, shelf.opening);
    for (const auto& [customer, account] : accounts_) Deposit(customer, account.opening);
  }

  const sample::Order& NewOrder() {
    const size_t number = orders_.size();
    sample::Order& order = orders_[absl::StrCat("order-", number)];
    order.set_id(absl::StrCat("order-", number));
    order.mutable_items()->set_item(absl::StrCat("item-", Roll(0, kItems - 1)));
    order.mutable_items()->set_count(Roll(1, 5));
    order.mutable_price()->set_customer(number < kSlowOrders
                                            ? absl::StrCat("slow-", number)
                                            : absl::StrCat("customer-", Roll(0, kCustomers - 1)));
    order.mutable_price()->set_cents(Roll(1, 999));
    return order;
  }

  void PlaceWave() {
    const sample::OrdersProxy proxy(shop_, "Orders");
    std::vector<Call<google::protobuf::Empty>> calls;
    calls.reserve(kWave);
    for (int i = 0; i < kWave; ++i) calls.push_back(proxy.async().Place(NewOrder()));
    for (const auto& call : calls) ASSERT_EQ(call.Result(absl::Minutes(1)), absl::OkStatus());
  }

  size_t Ended() const { return front_view_.Queue("Shop").messages(); }

  // Enters the completed orders into what is expected, and counts the endings by their failure.
  std::map<std::string, int> Tally() {
    std::map<std::string, int> tally;
    for (const std::string& payload : Drain(front_, "Shop", kOrders)) {
      sample::OrderEnded ended;
      EXPECT_TRUE(ended.ParseFromString(payload));
      const auto entry = orders_.extract(ended.id());
      EXPECT_TRUE(entry) << ended.id() << " ended twice";
      ++tally[ended.failure().empty() ? "completed" : ended.failure()];
      if (!entry || !ended.failure().empty()) continue;
      const sample::Order& order = entry.mapped();
      shelves_[order.items().item()].spent += order.items().count();
      accounts_[order.price().customer()].spent += order.price().cents();
    }
    EXPECT_EQ(orders_.size(), 0) << "never ended";
    return tally;
  }

  static void ExpectBook(const std::string& name, const sample::Book& book, const Expected& expected) {
    EXPECT_EQ(book.spent(), expected.spent) << name;
    EXPECT_EQ(book.available(), expected.opening - expected.spent) << name;
    EXPECT_EQ(book.held_size(), 0) << name;
  }

  BrokerProcess depot_{OrdersConfig("depot", "")};
  BrokerProcess front_{OrdersConfig("front", "address = '" + depot_.address() + "'")};
  Worker saga_{front_, "Orders"};
  Worker stock_{depot_, "Stock"};
  Worker payment_{depot_, "Payment"};
  const Client shop_ = Connect(front_, "Shop");
  const Inspector front_view_{Admin(shop_)};
  std::map<std::string, Expected> shelves_;
  std::map<std::string, Expected> accounts_;
  std::map<std::string, sample::Order> orders_;
};

TEST_F(SagaCrashTest, EveryOrderEndsOnceAndTheBooksAddUp) {
  struct Victim {
    std::string name;
    std::function<void()> crash;
    int kills_in_flight = 0;
  };
  std::vector<Victim> victims{{"Orders", [&] { Crash(saga_); }},
                              {"Stock", [&] { Crash(stock_); }},
                              {"Payment", [&] { Crash(payment_); }},
                              {"front", [&] { Crash(front_); }},
                              {"depot", [&] { Crash(depot_); }}};
  OpenBooks();
  for (size_t wave = 0; wave < kOrders / kWave; ++wave) {
    if (wave % victims.size() == 0) std::ranges::shuffle(victims, random_);
    // Lagging a wave behind leaves sagas in every phase when a process is killed.
    const size_t goal = std::max<int>(0, static_cast<int>(orders_.size()) - Roll(0, kWave / 2));
    ASSERT_NO_FATAL_FAILURE(PlaceWave());
    ASSERT_TRUE(Eventually([&] { return Ended() >= goal; })) << Ended() << " have ended";
    Victim& victim = victims[wave % victims.size()];
    victim.crash();
    if (Ended() + kSlowOrders < orders_.size()) ++victim.kills_in_flight;
  }
  ASSERT_TRUE(Eventually([&] { return Ended() >= kOrders; })) << Ended() << " have ended";

  std::map<std::string, int> tally = Tally();
  for (const auto& [ending, count] : tally) std::cout << ending << ": " << count << '\n';
  for (const char* ending :
       {"completed", "out of stock", "not enough money", "injected", "timed out in CHARGING"}) {
    EXPECT_GT(tally[ending], 0) << ending;
  }
  for (const Victim& victim : victims) {
    std::cout << victim.name << ": " << victim.kills_in_flight << " kills in flight\n";
    EXPECT_GT(victim.kills_in_flight, 0) << victim.name;
  }
  // Each of these calls joins its key behind the sagas' last messages.
  for (const auto& [item, shelf] : shelves_) ExpectBook(item, Restock(item, 0), shelf);
  for (const auto& [customer, account] : accounts_) ExpectBook(customer, Deposit(customer, 0), account);
  EXPECT_TRUE(Eventually([&] { return front_view_.Queue("Orders").messages() == 0; }));
  EXPECT_THAT(front_view_.StateKeys("Orders"), IsEmpty());
  EXPECT_THAT(front_view_.Dead(""), IsEmpty());
  EXPECT_THAT(Inspector(Admin(Connect(depot_, "Stock"))).Dead(""), IsEmpty());
}

}  // namespace
}  // namespace waybill::atomic_test
