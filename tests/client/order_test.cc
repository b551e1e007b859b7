// Order by key, and batches.

#include <map>

#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

Script FailOnceOn(std::string text) {
  return [text = std::move(text)](Context& context, const std::string& given) {
    if (given != text || context.attempt() > 1) return absl::OkStatus();
    return RetryAfter(absl::UnavailableError("busy"), Hours(1));
  };
}

using KeyTest = ClientTest;

TEST_F(KeyTest, OneKeyRunsOneAtATimeAcrossInstancesAndSenders) {
  Gate gate;
  const DeskInstance first = StartDesk(HoldOn("slow", gate), {.concurrency = 2});
  const DeskInstance second = StartDesk(HoldOn("slow", gate), {.concurrency = 2});
  Must(desk.File(NoteOf("slow", "a")));
  const MessageId behind = Must(DeskProxy(Connect("Other"), "Desk").post().File(NoteOf("behind", "a")));
  Must(desk.File(NoteOf("by option", "b"), {.key = "a"}));
  gate.AwaitWaiting(1);
  Must(desk.Order(NoteOf("other key", "b")));
  EXPECT_THAT(journal.Take(), ElementsAre("slow", "other key"));
  EXPECT_EQ(Trace(behind).state(), Report::BEHIND_KEY);
  gate.Open();
  EXPECT_THAT(Handled(), ElementsAre("behind", "by option"));
}

TEST_F(KeyTest, ARetryBlocksOnlyItsOwnKey) {
  const DeskInstance instance = StartDesk(FailOnceOn("a1"));
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient}) {
    File("a1", {.delivery = delivery, .key = "a"});
    File("a2", {.delivery = delivery, .key = "a"});
    File("b1", {.delivery = delivery, .key = "b"});
    File("unkeyed", {.delivery = delivery});
    EXPECT_THAT(Handled(), ElementsAre("a1", "b1", "unkeyed"));
    EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("a1", "a2"));
  }
}

TEST_F(KeyTest, ALongLineBehindARetryKeepsItsOrderThroughRestarts) {
  const DeskInstance instance = StartDesk(FailOnceOn("0"));
  const Texts line = Numbered(1500);
  FileAll({line.begin(), line.begin() + 1000}, {.key = "a"});
  EXPECT_THAT(Handled(), ElementsAre("0"));
  Restart();
  FileAll({line.begin() + 1000, line.end()}, {.key = "a"});
  File("other key", {.key = "b"});
  EXPECT_THAT(Handled(), ElementsAre("other key"));
  Restart();
  EXPECT_EQ(HandledWithin(Hours(2)), line);
}

// Checks each success against the last one of its key. A restart may hide an outcome, so the last message
// may run again, but never an earlier one.
class OrderChecker {
 public:
  absl::Status Handle(const Context& context, int number) {
    if (number % 7 == 0 && context.attempt() == 1) return RetryAfter(kWrong, absl::ZeroDuration());
    const std::scoped_lock lock(mutex_);
    int& next = next_[context.key()];
    // A cancelled handler is one that the broker has given up on, and its successor may have run.
    if (context.cancelled()) return absl::OkStatus();
    EXPECT_THAT(number, ::testing::AnyOf(next, next - 1)) << "key " << context.key();
    next = number + 1;
    return absl::OkStatus();
  }

  std::map<std::string, int> next() {
    const std::scoped_lock lock(mutex_);
    return next_;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, int> next_;
};

TEST_F(KeyTest, EveryKeyKeepsItsOrderAcrossInstancesRetriesAndRestarts) {
  constexpr int kPerKey = 400;
  OrderChecker keeper;
  const Script script = [&](Context& context, const std::string& text) {
    return keeper.Handle(context, std::stoi(text));
  };
  const DeskInstance first = StartDesk(script, {.concurrency = 3});
  const DeskInstance second = StartDesk(script, {.concurrency = 3});
  std::vector<Call<google::protobuf::Empty>> calls;
  for (int number = 0; number < kPerKey; ++number) {
    for (const std::string& key : Numbered(8))
      calls.push_back(desk.async().File(NoteOf(std::to_string(number), key)));
    if (number % 80 == 79) Restart();
  }
  for (const auto& call : calls) Must(call.Result(kPatience));
  AwaitDrained();
  EXPECT_THAT(keeper.next(), AllOf(SizeIs(8), Each(::testing::Pair(::testing::_, kPerKey))));
  EXPECT_EQ(StatusOfDesk().handled(), 8 * kPerKey);
}

TEST_F(KeyTest, ADeadLetterReleasesItsKey) {
  const DeskInstance instance = StartDesk(FailOn("bad", kWrong));
  File("bad", {.key = "a"});
  File("next", {.key = "a"});
  EXPECT_THAT(Handled(), ElementsAre("bad", "next"));
}

TEST_F(KeyTest, AHeldKeyWaitsUntilItsLetterIsRetriedOrDropped) {
  ConfigureDesk("hold_key_on_dead_letter: true");
  {
    const DeskInstance broken = StartDesk([](Context&, const std::string&) { return kWrong; });
    for (const std::string text : {"a1", "a2", "b1", "b2"}) File(text, {.key = text.substr(0, 1)});
    EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("a1", "b1"));
  }
  Restart();
  const DeskInstance mended = StartDesk();
  File("a3", {.key = "a"});
  EXPECT_THAT(HandledWithin(Hours(1)), IsEmpty());

  const std::vector<MessageId> letters = IdsIn(AskAdmin("list_dead {}"));
  AskAdmin("retry_dead {" + IdField(letters.at(0)) + "}");
  EXPECT_THAT(Handled(), ElementsAre("a1", "a2", "a3"));
  AskAdmin("drop_dead {" + IdField(letters.at(1)) + "}");
  EXPECT_THAT(Handled(), ElementsAre("b2"));
}

TEST_F(KeyTest, CancellingOrExpiringARetryFreesItsKeyAndLeavesTheRestInOrder) {
  const DeskInstance instance = StartDesk(FailOnceOn("stuck"));
  const MessageId stuck = File("stuck", {.key = "a"});
  File("stuck", {.key = "a", .ttl = Minutes(30)});
  File("expires in line", {.key = "a", .ttl = Minutes(1)});
  const MessageId unwanted = File("cancelled in line", {.key = "a"});
  File("last", {.key = "a"});
  EXPECT_THAT(HandledWithin(Minutes(1)), ElementsAre("stuck"));
  EXPECT_THAT(DeadLetters(), SizeIs(1));
  Must(shop.Cancel(unwanted));
  Must(shop.Cancel(stuck));
  EXPECT_THAT(Handled(), ElementsAre("stuck"));
  EXPECT_THAT(HandledWithin(Minutes(29)), ElementsAre("last"));
  EXPECT_EQ(StatusOfDesk().messages(), 0);
}

TEST_F(KeyTest, DirectAndQueuedCallsOfOneKeyNeverRunTogether) {
  for (const Delivery holder : {Delivery::kDirect, Delivery::kPersistent}) {
    Gate gate;
    const DeskInstance instance = StartDesk(HoldOn("slow", gate), {.concurrency = 4});
    const Call<Note> slow = desk.async().Ask(NoteOf("slow", "a"), {.delivery = holder});
    gate.AwaitWaiting(1);
    const Call<Note> first = desk.async().Ask(NoteOf("direct 1", "a"));
    const Call<Note> second = desk.async().Ask(NoteOf("direct 2", "a"));
    Must(desk.File(NoteOf("queued", "a")));
    EXPECT_THAT(desk.Ask(NoteOf("impatient", "a"), {.timeout = Milliseconds(20)}),
                Fails(kDeadlineExceeded, ""));
    Must(desk.Ask(NoteOf("other key", "b")));
    EXPECT_THAT(journal.Take(), ElementsAre("slow", "other key"));

    gate.Open();
    Texts rest = Handled();
    EXPECT_EQ(std::erase(rest, "queued"), 1);
    EXPECT_THAT(rest, ElementsAre("direct 1", "direct 2"));
  }
}

class BulkTest : public ClientTest {
 protected:
  void Archive(const Texts& texts, const CallOptions& options = {}) {
    for (const std::string& text : texts) Must(desk.Archive(NoteOf(text), options));
  }

  static std::vector<size_t> SizesOf(const Texts& batches) {
    std::vector<size_t> sizes;
    for (const std::string& batch : batches) sizes.push_back(std::ranges::count(batch, '+') + 1);
    return sizes;
  }
};

TEST_F(BulkTest, ABatchIsCappedInCount) {
  Archive(Numbered(25));
  const DeskInstance instance = StartDesk();
  const Texts batches = Handled();
  EXPECT_THAT(SizesOf(batches), ElementsAre(10, 10, 5));
  EXPECT_EQ(batches.at(2), "20+21+22+23+24");
  EXPECT_EQ(StatusOfDesk().handled(), 25);
}

TEST_F(BulkTest, ABatchIsCappedInBytesAndALargerRequestArrivesAlone) {
  Archive(Numbered(4, 300));
  Archive(Numbered(1, 2000));
  Archive(Numbered(2));
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(SizesOf(Handled()), ElementsAre(3, 1, 1, 2));
}

TEST_F(BulkTest, OneRequestWaitsForNoCompany) {
  const DeskInstance instance = StartDesk();
  Archive({"queued"});
  EXPECT_THAT(Handled(), ElementsAre("queued"));
  Archive({"direct"}, {.delivery = Delivery::kDirect});
  EXPECT_THAT(Handled(), ElementsAre("direct"));
}

TEST_F(BulkTest, RequestsThatAreDueTogetherArriveAsOneCall) {
  const DeskInstance instance = StartDesk();
  for (const Delivery delivery : {Delivery::kPersistent, Delivery::kTransient}) {
    const CallOptions on_the_hour{.delivery = delivery, .at = broker.now() + Hours(1)};
    Archive({"a", "b"}, on_the_hour);
    File("another method", on_the_hour);
    broker.Advance(Minutes(30));
    Archive({"c"}, on_the_hour);
    EXPECT_THAT(HandledWithin(Minutes(30)), ElementsAre("a+b+c", "another method"));
  }
}

TEST_F(BulkTest, AFailedBatchComesBackWhole) {
  Archive({"a", "b", "c"});
  const DeskInstance instance = StartDesk(FailOnceOn("a+b+c"));
  EXPECT_THAT(HandledWithin(Hours(1)), ElementsAre("a+b+c", "a+b+c"));
  EXPECT_EQ(StatusOfDesk().handled(), 3);
}

TEST_F(BulkTest, OnlyTheBadMembersOfABatchBecomeDeadLetters) {
  Archive({"a", "bad"});
  Must(shop.Start("Desk", {.method = DeskMethods::kArchive.name, .payload = "\xff"}).Accepted());
  Archive({"c"});
  const DeskInstance instance = StartDesk([](Context&, const std::string& batch) {
    return batch.find("bad") == std::string::npos ? absl::OkStatus() : kWrong;
  });
  broker.Advance(Hours(1));
  EXPECT_EQ(StatusOfDesk().handled(), 2);
  const std::vector<Report> letters = DeadLetters();
  ASSERT_THAT(letters, SizeIs(2));
  EXPECT_EQ(letters[0].message().payload(), NoteOf("bad").SerializeAsString());
  EXPECT_EQ(letters[1].reason(), Report::UNDECODABLE);
}

TEST_F(BulkTest, ABatchHoldsOneRequestOfEachKey) {
  Archive({"a1", "a2"}, {.key = "a"});
  Archive({"b1"}, {.key = "b"});
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("a1+b1", "a2"));
}

}  // namespace
}  // namespace waybill::story
