// Priorities, tenants and debounce, as a caller sees them. tests/unit/queue_fifo_test.cc has large backlogs.

#include "billing.waybill.h"
#include "tests/client/fixture.h"

namespace waybill::story {
namespace {

using PriorityTest = ClientTest;
using DebounceTest = ClientTest;

TEST_F(PriorityTest, HigherPrioritiesGoFirstButNotPastTheirKey) {
  File("low", {.priority = Priority::kLow});
  File("normal", {.key = "k"});
  File("urgent behind its key", {.key = "k", .priority = Priority::kUrgent});
  File("high", {.priority = Priority::kHigh});
  File("urgent", {.priority = Priority::kUrgent});
  Restart();
  ConfigureDesk("max_running: 1");
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), ElementsAre("urgent", "high", "normal", "urgent behind its key", "low"));
  EXPECT_EQ(journal.envelopes()[0].priority, Priority::kUrgent);
}

TEST_F(PriorityTest, TenantsTakeTurnsByTheirWeights) {
  FileAll({"a1", "a2", "a3", "a4", "a5"}, {.tenant = "a", .tenant_weight = 2});
  FileAll({"b1", "b2", "b3"}, {.tenant = "b"});
  EXPECT_EQ(StatusOfDesk().tenants(), 2);
  const DeskInstance instance = StartDesk({}, {.concurrency = 1});
  EXPECT_THAT(Handled(), ElementsAre("a1", "a2", "b1", "a3", "a4", "b2", "a5", "b3"));
  EXPECT_EQ(StatusOfDesk().tenants(), 0);
}

TEST_F(PriorityTest, ABatchHasOneTenant) {
  for (const char* text : {"a1", "b1", "a2", "b2"}) Must(desk.Archive(NoteOf(text), {.tenant = {text[0]}}));
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(Handled(), UnorderedElementsAre("a1+a2", "b1+b2"));
}

TEST_F(PriorityTest, TheTenantComesFromTheMarkedFieldUnlessAnOptionNamesOne) {
  Invoice invoice;
  invoice.set_customer(7);
  const BillingProxy billing(shop, "Billing");
  EXPECT_EQ(Trace(Must(billing.post().Charge(invoice))).message().tenant(), "7");
  EXPECT_EQ(Trace(Must(billing.post().Charge(invoice, {.tenant = "other"}))).message().tenant(), "other");

  MessageId sent;
  const DeskInstance instance = StartDesk([&](Context& context, const std::string& /*text*/) {
    sent = context.Send("Billing", BillingMethods::kCharge, invoice);
    return absl::OkStatus();
  });
  File("bill");
  broker.Settle();
  EXPECT_EQ(Trace(sent).message().tenant(), "7");
}

TEST_F(PriorityTest, BadOptionsAreRefused) {
  const auto refuses = [&](const CallOptions& options, const std::string& why) {
    EXPECT_THAT(desk.File(NoteOf("x"), options), Fails(absl::StatusCode::kInvalidArgument, why));
  };
  refuses({.tenant = std::string(257, 't')}, "the tenant's size");
  refuses({.tenant = "t", .tenant_weight = 0}, "from 1 to 1000");
  refuses({.tenant = "t", .tenant_weight = 1001}, "from 1 to 1000");
  refuses({.debounce = Seconds(1)}, "needs a key");
  refuses({.delivery = Delivery::kTransient, .key = "k", .debounce = Seconds(1)}, "only a persistent");
  refuses({.key = "k", .delay = Seconds(1), .debounce = Seconds(1)}, "no delay or due time");
  refuses({.key = "k", .debounce = Seconds(2), .debounce_max = Seconds(1)}, "longest wait");
  EXPECT_EQ(StatusOfDesk().messages(), 0);
}

TEST_F(DebounceTest, TheLastMessageRunsAndTheReplacedOneNamesIt) {
  const DeskInstance instance = StartDesk();
  const CallOptions debounced{.key = "page", .debounce = Seconds(5)};
  auto first = desk.async().Order(NoteOf("first"), debounced);
  ASSERT_TRUE(Eventually([&] { return StatusOfDesk().delayed() == 1; }));
  broker.Advance(Seconds(4));
  const MessageId second = Must(desk.post().Order(NoteOf("second"), debounced));
  EXPECT_THAT(first.Result(), Fails(absl::StatusCode::kCancelled, "replaced by " + second.ToString()));
  Restart();
  const MessageId third = Must(desk.post().Order(NoteOf("third"), debounced));
  EXPECT_THAT(HandledWithin(Seconds(5) - Milliseconds(1)), IsEmpty());
  EXPECT_THAT(HandledWithin(Milliseconds(1)), ElementsAre("third"));
  EXPECT_EQ(Trace(second).state(), Report::CANCELLED);
  EXPECT_EQ(Trace(second).replaced_by().number(), Trace(third).message().id().number());
}

TEST_F(DebounceTest, OnlyADebouncedMessageOfTheSameKeyAndMethodThatIsNotDueIsReplaced) {
  File("due", {.key = "k", .debounce = Seconds(1)});
  broker.Advance(Seconds(1));
  File("delayed", {.key = "k", .delay = Seconds(1)});
  File("other key", {.key = "j", .debounce = Seconds(1)});
  Must(desk.post().Order(NoteOf("other method"), {.key = "k", .debounce = Seconds(1)}));
  File("last", {.key = "k", .debounce = Seconds(1)});
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(HandledWithin(Seconds(1)), SizeIs(5));
}

TEST_F(DebounceTest, ATenantReplacesOnlyItsOwnMessagesWhateverTheirPriority) {
  const auto file = [&](const std::string& text, const std::string& tenant, Priority priority) {
    File(text, {.key = "k", .priority = priority, .tenant = tenant, .debounce = Seconds(5)});
    broker.Settle();
  };
  file("a1", "a", Priority::kUrgent);
  file("b1", "b", Priority::kNormal);
  file("b2", "b", Priority::kHigh);
  file("none1", "", Priority::kHigh);
  file("a2", "a", Priority::kLow);
  file("none2", "", Priority::kNormal);
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(HandledWithin(Seconds(5)), UnorderedElementsAre("a2", "b2", "none2"));
}

TEST_F(DebounceTest, AnApplicationReplacesOnlyItsOwnMessages) {
  const CallOptions debounced{.key = "k", .debounce = Seconds(5)};
  File("shop 1", debounced);
  Must(DeskProxy(Connect("Office"), "Desk").File(NoteOf("office"), debounced));
  File("shop 2", debounced);
  const DeskInstance instance = StartDesk();
  EXPECT_THAT(HandledWithin(Seconds(5)), UnorderedElementsAre("office", "shop 2"));
}

TEST_F(DebounceTest, ASteadyStreamRunsAfterTheLongestWait) {
  const DeskInstance instance = StartDesk();
  for (const std::string& text : Numbered(10)) {
    File(text, {.key = "k", .debounce = Seconds(5), .debounce_max = Seconds(10)});
    broker.Advance(Seconds(3));
  }
  EXPECT_THAT(HandledWithin(Seconds(2)), ElementsAre("3", "7", "9"));
}

TEST_F(DebounceTest, OfManyInOneCommitOneRuns) {
  const DeskInstance instance = StartDesk();
  FileAll(Numbered(500), {.key = "k", .debounce = Seconds(5)});
  broker.Settle();
  EXPECT_EQ(StatusOfDesk().messages(), 1);
  EXPECT_THAT(HandledWithin(Minutes(1)), ElementsAre("499"));
}

}  // namespace
}  // namespace waybill::story
