// Grouping, filtering and editing dead letters through waybill::Admin.

#include <atomic>

#include "absl/strings/str_cat.h"
#include "tests/atomic/fixture.h"
#include "tests/client/matchers.h"

namespace waybill::atomic_test {
namespace {

using story::Fails;
using story::Must;

admin::Selection WithError(const std::string& text) {
  admin::Selection selection;
  selection.set_error(text);
  return selection;
}

// A note whose text starts with "ok" is handled. Any other text is the handler's final error, until the fix.
class DeadLetterTest : public OneNodeTest {
 protected:
  DeadLetterTest() {
    const auto handle = [this](Context& context, const Note& note) {
      if (!fixed_ && !note.text().starts_with("ok"))
        return absl::InvalidArgumentError(note.text().substr(0, 80));
      return journal_.Add(
          absl::StrCat(context.key(), " ", note.text().substr(0, 80), " from ", context.caller().ToString()));
    };
    handlers_.On(ProbeMethods::kDo, handle).On(ProbeMethods::kNudge, handle);
    Host("Desk", handlers_);
  }

  // It does not wait.
  Call<std::string> Start(const Note& note, const std::string& key = "") const {
    return client_.Start("Desk", {.method = "probe.Probe/Do", .payload = note.SerializeAsString()},
                         {.key = key});
  }
  MessageId Send(const std::string& text, const std::string& key = "") const {
    return Must(Start(MakeNote(key, text), key).Accepted());
  }
  MessageId Fail(const std::string& text, const std::string& key = "") {
    MessageId id = Send(text, key);
    broker_.Settle();
    return id;
  }
  // Each is "COUNT ERROR".
  Texts Summary(const admin::Selection& selection = {}) const {
    Texts lines;
    for (const admin::DeadLetterGroup& group : Must(broker_.admin().SummarizeDeadLetters(selection)))
      lines.push_back(absl::StrCat(group.count(), " ", group.error()));
    return lines;
  }
  uint64_t Edit(const MessageId& id, const Note& note) const {
    return Must(broker_.admin().EditDeadLetter(Must(broker_.admin().GetDeadLetter(id)), note)).affected();
  }
  uint64_t Retry(const admin::Selection& selection = {}) {
    const uint64_t retried = Must(broker_.admin().RetryDeadLetters(selection));
    broker_.Settle();
    return retried;
  }
  void HoldKeys() const {
    admin::Request request;
    request.mutable_add_application()->set_name("Desk");
    request.mutable_add_application()->set_hold_key_on_dead_letter(true);
    Must(broker_.admin().Ask(request));
  }

  std::atomic<bool> fixed_ = false;
  Handlers handlers_;
  const ProbeProxy proxy_{client_, "Desk"};
};

TEST_F(DeadLetterTest, ThreeCausesAcrossPagesAreThreeGroupsAndOneCanBeRetried) {
  std::vector<Call<std::string>> sends;
  for (int i = 0; i < 1500; ++i) {
    const std::string text = i % 6 == 0   ? absl::StrCat("no mailbox user", i, "@example.org")
                             : i % 6 <= 2 ? absl::StrCat("order 'x", std::string(i % 7, 'y'), "' isn't paid")
                                          : absl::StrCat("parcel P-", i, " weighs ", i, ".5 kg.");
    sends.push_back(Start(MakeNote("", text)));
  }
  for (const auto& send : sends) Must(send.Accepted());
  broker_.Settle();
  EXPECT_THAT(Summary(), ElementsAre("750 INVALID_ARGUMENT: parcel * weighs * kg.",
                                     "500 INVALID_ARGUMENT: order '*' isn't paid",
                                     "250 INVALID_ARGUMENT: no mailbox *"));

  fixed_ = true;
  EXPECT_EQ(Retry(SelectionOf(Must(broker_.admin().SummarizeDeadLetters()).at(1))), 500);
  EXPECT_EQ(journal_.entries().size(), 500);
  EXPECT_EQ(Must(broker_.admin().DropDeadLetters(WithError("Parcel * weighs"))), 750);
  EXPECT_THAT(Summary(), ElementsAre("250 INVALID_ARGUMENT: no mailbox *"));
}

TEST_F(DeadLetterTest, AStatusCodeInAnErrorIsPartOfItsCauseAndBadBytesDoNoHarm) {
  for (const char* text : {"HTTP 500 for 7", "HTTP 500 for 8", "HTTP 502 for 9"}) Fail(text);
  const Client raw = broker_.Connect("Raw");
  Must(raw.OnMessage([](Context&, const std::string& payload) -> absl::StatusOr<std::string> {
    return absl::InvalidArgumentError(payload);
  }));
  Must(client_.Send("Raw", "caf\xc3\xa9 \xff\xed\xa0\x80"));
  broker_.Settle();
  EXPECT_THAT(Summary(),
              UnorderedElementsAre("2 INVALID_ARGUMENT: HTTP 500 for *", "1 INVALID_ARGUMENT: HTTP 502 for *",
                                   "1 INVALID_ARGUMENT: caf\xc3\xa9 ????"));
}

TEST_F(DeadLetterTest, ErrorsPastTheLimitOfGroupsAreGatheredAndSelectNothing) {
  std::vector<Call<std::string>> sends;
  for (int i = 0; i < 1010; ++i) {
    const auto letter = [&](int place) { return static_cast<char>('a' + (i / place % 26)); };
    sends.push_back(Start(MakeNote("", {'e', letter(1), letter(26), letter(676)})));
  }
  for (const auto& send : sends) Must(send.Accepted());
  broker_.Settle();
  const std::vector<admin::DeadLetterGroup> groups = Must(broker_.admin().SummarizeDeadLetters());
  ASSERT_EQ(groups.size(), 1001);
  EXPECT_EQ(groups[0].count(), 10);
  EXPECT_THAT(broker_.admin().DropDeadLetters(SelectionOf(groups[0])),
              Fails(story::kInvalidArgument, "group"));
}

TEST_F(DeadLetterTest, EveryConditionMustHold) {
  Fail("early");
  broker_.Advance(absl::Hours(1));
  const absl::Time later = broker_.now();
  Fail("late");
  Must(proxy_.Nudge(MakeNote("", "late nudge")));
  broker_.Settle();

  admin::Selection selection;
  selection.set_since_ms(absl::ToUnixMillis(later));
  EXPECT_EQ(Summary(selection).size(), 2);
  for (const char* method : {"Do", "probe.Probe/Do"}) {
    selection.set_method(method);
    EXPECT_THAT(Summary(selection), ElementsAre("1 INVALID_ARGUMENT: late"));
  }
  selection.set_method("probe.Probe");
  selection.set_error("NUDGE");
  EXPECT_THAT(Summary(selection), ElementsAre("1 INVALID_ARGUMENT: late nudge"));
  selection.set_reason(admin::MessageReport::EXPIRED);
  EXPECT_THAT(Summary(selection), IsEmpty());
  selection.set_until_ms(1);
  EXPECT_THAT(broker_.admin().DropDeadLetters(selection), Fails(story::kInvalidArgument, "ends before"));
  selection.Clear();
  selection.set_method("D");
  EXPECT_THAT(Summary(selection), IsEmpty());
}

TEST_F(DeadLetterTest, ManyIdsAreTakenOnceEachAndNotFoundOnlyIfNoneIsDead) {
  admin::Selection selection;
  for (int i = 0; i < 40; ++i) {
    const MessageId id = Send(i < 20 ? "bad" : "ok");
    *selection.add_ids() = ToWire(id);
    *selection.mutable_id() = selection.ids(0);
  }
  Fail("another");
  EXPECT_EQ(Must(broker_.admin().DropDeadLetters(selection)), 20);
  EXPECT_THAT(broker_.admin().DropDeadLetters(selection), Fails(story::kNotFound, "40 ids"));
  EXPECT_THAT(Summary(), ElementsAre("1 INVALID_ARGUMENT: another"));
}

TEST_F(DeadLetterTest, LargeLettersThatAreListedByIdsComeInPages) {
  admin::Request request;
  for (int i = 0; i < 5; ++i)
    *request.mutable_list_dead()->add_ids() = ToWire(Fail("bad" + std::string(800'000, '.')));
  const admin::Response page = Must(broker_.admin().Ask(request));
  EXPECT_EQ(page.messages_size(), 3);
  EXPECT_FALSE(page.cursor().empty());
  const admin::Response all = Must(broker_.admin().AskAll(request));
  EXPECT_EQ(all.messages_size(), 5);
}

TEST_F(DeadLetterTest, ARepeatedRequestForAGroupLeavesWhatHasFailedSince) {
  Fail("bad 1");
  const admin::Selection group = SelectionOf(Must(broker_.admin().SummarizeDeadLetters()).at(0));
  broker_.Advance(absl::Seconds(1));
  Fail("bad 2");
  EXPECT_EQ(Retry(group), 1);
  EXPECT_EQ(Retry(group), 0);
  EXPECT_EQ(Must(broker_.admin().DropDeadLetters(group)), 0);
  EXPECT_THAT(Summary(), ElementsAre("2 INVALID_ARGUMENT: bad *"));
}

TEST_F(DeadLetterTest, AnEditSurvivesARestartAndKeepsTheIdTheCallerAndItsMark) {
  Fail("its neighbour");
  const MessageId id = Fail("bad" + std::string(5000, '.'), "k");
  for (const std::string& text : {"worse" + std::string(9000, '.'), std::string("ok now")})
    EXPECT_EQ(Edit(id, MakeNote("k", text)), 1);
  EXPECT_EQ(Edit(id, MakeNote("k", "ok now")), 0);
  broker_.Restart();
  ASSERT_TRUE(Eventually([&] { return Inspector(broker_.admin()).Queue("Desk").instances() == 1; }));

  EXPECT_EQ(Retry(WithError("bad")), 1);
  EXPECT_THAT(journal_.entries(), ElementsAre("k ok now from Caller@test"));
  const admin::MessageReport end = Must(broker_.admin().Trace(id));
  EXPECT_EQ(end.state(), admin::MessageReport::HANDLED);
  EXPECT_EQ(end.message().edit().at_ms(), absl::ToUnixMillis(broker_.now()));
  const admin::ApplicationStatus desk = Inspector(broker_.admin()).Queue("Desk");
  EXPECT_EQ(desk.dead(), 1);
  EXPECT_EQ(desk.bytes(), 0);
}

TEST_F(DeadLetterTest, AnEditOfAnOutdatedLetterOrWithAnotherTypeChangesNothing) {
  const MessageId id = Fail("bad");
  const admin::MessageReport seen = Must(broker_.admin().GetDeadLetter(id));
  EXPECT_THAT(broker_.admin().EditDeadLetter(seen, Bell()),
              Fails(story::kInvalidArgument, "takes a probe.Note"));
  Must(broker_.admin().EditDeadLetter(seen, MakeNote("", "ok, mine")));
  EXPECT_EQ(Must(broker_.admin().EditDeadLetter(seen, MakeNote("", "ok, mine"))).affected(), 0);
  EXPECT_THAT(broker_.admin().EditDeadLetter(seen, MakeNote("", "ok, theirs")),
              Fails(story::kAborted, "edited"));
  Retry();
  EXPECT_THAT(broker_.admin().EditDeadLetter(seen, MakeNote("", "late")),
              Fails(story::kNotFound, "no dead letter"));
  EXPECT_THAT(journal_.entries(), ElementsAre(" ok, mine from Caller@test"));
}

TEST_F(DeadLetterTest, AnEditedLetterStillHoldsItsKey) {
  HoldKeys();
  const MessageId id = Send("bad", "k");
  Fail("ok, second", "k");
  Edit(id, MakeNote("k", "ok, first"));
  broker_.Settle();
  EXPECT_THAT(journal_.entries(), IsEmpty());
  Retry();
  EXPECT_THAT(journal_.entries(),
              ElementsAre("k ok, first from Caller@test", "k ok, second from Caller@test"));
}

TEST_F(DeadLetterTest, TheKeyFollowsItsFieldAndTheOldKeyGoesOn) {
  HoldKeys();
  const MessageId id = Send("bad", "typo");
  Fail("ok, second", "typo");
  Edit(id, MakeNote("right", "ok, first"));
  broker_.Settle();
  EXPECT_THAT(journal_.entries(), ElementsAre("typo ok, second from Caller@test"));

  admin::Request find;
  find.mutable_find()->set_key("right");
  EXPECT_EQ(Must(broker_.admin().AskAll(find)).messages_size(), 1);
  Retry();
  EXPECT_EQ(journal_.entries().back(), "right ok, first from Caller@test");
}

TEST_F(DeadLetterTest, AKeyThatTheCallerChoseStays) {
  const MessageId id = Must(Start(MakeNote("field", "bad"), "chosen").Accepted());
  broker_.Settle();
  Edit(id, MakeNote("other", "ok"));
  Retry();
  EXPECT_THAT(journal_.entries(), ElementsAre("chosen ok from Caller@test"));
}

}  // namespace
}  // namespace waybill::atomic_test
