// Finding messages through the search indexes.

#include <atomic>
#include <set>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/store/borrowed_store.h"
#include "tests/atomic/fixture.h"
#include "tests/client/matchers.h"

namespace waybill::atomic_test {
namespace {

using story::Must;

// Each is "STATE" or, with a node, "APPLICATION@NODE STATE".
Texts StatesOf(const auto& reports, bool with_place = false) {
  Texts states;
  for (const admin::MessageReport& report : reports) {
    states.push_back(absl::StrCat(with_place ? report.application() + "@" + report.node() + " " : "",
                                  admin::MessageReport::State_Name(report.state())));
  }
  return states;
}

admin::Request FindKey(const std::string& key) {
  admin::Request request;
  request.mutable_find()->set_key(key);
  return request;
}

using FindTest = OneNodeTest;

TEST_F(FindTest, AKeysMessagesAreFoundInEveryStateAndEachOnce) {
  Handlers handlers;
  handlers.On(ProbeMethods::kDo, [](Context&, const Note& note) {
    if (note.text() == "retry") return RetryAfter(absl::UnavailableError("later"), absl::Hours(1));
    return note.text() == "fail" ? absl::InvalidArgumentError("no") : absl::OkStatus();
  });
  Host("Desk", handlers);
  const ProbeProxy desk(client_, "Desk");
  for (const char* text : {"handle", "fail", "retry", "wait"}) {
    Must(desk.Do(MakeNote("k", text)));
    Must(desk.Do(MakeNote("other", text)));
  }
  Must(desk.Do(MakeNote("k"), {.delay = absl::Hours(1)}));
  Must(client_.Send("Idle", "", {.key = "k", .idempotency_key = "once"}));
  Must(client_.Send("InMemory", "", {.delivery = Delivery::kTransient, .key = "k"}));
  broker_.Settle();

  admin::Request request = FindKey("k");
  EXPECT_THAT(StatesOf(Must(broker_.admin().AskAll(request)).messages()),
              UnorderedElementsAre("HANDLED", "DEAD", "RETRYING", "BEHIND_KEY", "DELAYED", "NO_INSTANCE",
                                   "NO_INSTANCE"));
  request.mutable_find()->set_application("Desk");
  EXPECT_EQ(Must(broker_.admin().AskAll(request)).messages_size(), 5);
  request.mutable_find()->Clear();
  request.mutable_find()->set_idempotency_key("once");
  EXPECT_THAT(StatesOf(Must(broker_.admin().AskAll(request)).messages()), ElementsAre("NO_INSTANCE"));
  EXPECT_THAT(Must(broker_.admin().AskAll(FindKey("once"))).messages(), IsEmpty());
  TearDown();
}

TEST_F(FindTest, SmallPagesGiveEachMessageOnce) {
  std::vector<Call<std::string>> sends;
  sends.reserve(50);
  for (int i = 0; i < 50; ++i) sends.push_back(client_.Start("Desk", {}, {.key = i % 2 == 0 ? "k" : "j"}));
  for (const auto& send : sends) Must(send.Accepted());
  for (const bool has_ended : {false, true}) {
    if (has_ended) {
      const Client desk = Listen("Desk", journal_);
      broker_.Settle();
    }
    admin::Request request = FindKey("k");
    request.mutable_find()->set_limit(4);
    std::multiset<uint64_t> numbers;
    do {
      const admin::Response page = Must(broker_.admin().Ask(request));
      for (const admin::MessageReport& report : page.messages())
        numbers.insert(report.message().id().number());
      request.mutable_find()->set_cursor(page.cursor());
    } while (!request.find().cursor().empty());
    EXPECT_EQ(numbers.size(), 25);
    EXPECT_EQ(std::set<uint64_t>(numbers.begin(), numbers.end()).size(), 25);
  }
}

// Counts the bytes that are read from it.
class CountingStore final : public store::MemoryStore {
 public:
  absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
    absl::StatusOr<std::optional<std::string>> value = MemoryStore::Get(key);
    if (value.ok() && *value) read_bytes += (*value)->size();
    return value;
  }
  absl::Status Scan(std::string_view begin, std::string_view end, Visitor visit) const override {
    return MemoryStore::Scan(begin, end, [&](std::string_view key, std::string_view value) {
      read_bytes += key.size() + value.size();
      return visit(key, value);
    });
  }

  size_t CountIndexes() const {
    const std::string prefix = records::Prefix(records::Kind::kSearchIndex);
    size_t count = 0;
    Must(MemoryStore::Scan(prefix, records::PrefixEnd(prefix),
                           [&](std::string_view, std::string_view) { return ++count > 0; }));
    return count;
  }

  mutable std::atomic<size_t> read_bytes = 0;
};

TEST(SearchIndexTest, ASearchReadsLittleOfTheBacklogAndPlainMessagesHaveNoIndex) {
  constexpr size_t kMessages = 4000;
  constexpr size_t kBytes = 1000;
  CountingStore store;
  const auto broker = Must(server::Broker::Start({.listen = {"127.0.0.1:0"}}, {.open_store = [&] {
                                                   return std::make_unique<store::BorrowedStore>(store);
                                                 }}));
  const Client client = Must(Client::Connect("Caller", {.broker = broker->addresses().front()}));
  Must(client.Send("Plain", "no key"));
  ASSERT_TRUE(broker->AwaitIdle(absl::Minutes(1)));
  EXPECT_EQ(store.CountIndexes(), 0);

  std::vector<Call<std::string>> sends;
  sends.reserve(kMessages);
  for (size_t i = 0; i < kMessages; ++i)
    sends.push_back(
        client.Start("Desk", {.payload = std::string(kBytes, 'p')}, {.key = absl::StrCat("order-", i)}));
  for (const auto& send : sends) Must(send.Accepted());
  ASSERT_TRUE(broker->AwaitIdle(absl::Minutes(1)));
  store.read_bytes = 0;
  EXPECT_EQ(Must(Admin(client).AskAll(FindKey("order-3777"))).messages_size(), 1);
  EXPECT_GT(store.read_bytes, kBytes);
  EXPECT_LT(store.read_bytes, kMessages * kBytes / 10);
}

using CorrelationTest = ChainTest;

TEST_F(CorrelationTest, AllThatDescendsFromACallIsFoundOnEveryNode) {
  const Client desk = hub_.Connect("Desk");
  Must(desk.OnMessage([](Context& context, const std::string&) {
    context.Send("Archive@far", "child");
    context.Send("Reminders@hub", "child", {.delay = absl::Hours(1)});
    return std::string();
  }));
  const Client caller = edge_.Connect("Caller");
  const MessageId first = Must(caller.Send("Desk@hub", "first"));
  Must(caller.Send("Desk@hub", "unrelated", {.correlation_id = "order-7"}));
  const Admin admin(caller);
  ASSERT_TRUE(Eventually([&] {
    return far_.inspector().Queue("Archive").messages() == 2 &&
           hub_.inspector().Status().transits().empty() && edge_.inspector().Status().transits().empty() &&
           Must(admin.FindCorrelated("none")).unreachable.empty() &&
           edge_.inspector().Status().nodes_size() == 3;
  }));

  for (const std::string& id : {first.ToString(), std::string("order-7")}) {
    const Correlated found = Must(admin.FindCorrelated(id));
    EXPECT_THAT(
        StatesOf(found.reports, /*with_place=*/true),
        UnorderedElementsAre("Desk@hub@edge FORWARDED", "Desk@hub HANDLED", "Archive@far@hub FORWARDED",
                             "Archive@far NO_INSTANCE", "Reminders@hub DELAYED"));
    EXPECT_EQ(found.reports.at(0).node(), "edge");
    EXPECT_FALSE(found.more);
  }
  EXPECT_TRUE(Must(admin.FindCorrelated("order-7", 4)).more);

  far_.Stop();
  const Correlated partial = Must(admin.FindCorrelated("order-7"));
  EXPECT_EQ(partial.reports.size(), 4);
  ASSERT_EQ(partial.unreachable.size(), 1);
  EXPECT_EQ(partial.unreachable[0].node, "far");
}

}  // namespace
}  // namespace waybill::atomic_test
