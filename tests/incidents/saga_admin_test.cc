// The records of ended sagas, and what an admin can do to running ones.

#include "absl/strings/str_cat.h"
#include "tests/atomic/fixture.h"
#include "tests/client/matchers.h"
#include "waybill/saga.h"

namespace waybill::atomic_test {
namespace {

using admin::SagaChange;
using story::Fails;
using story::Must;

// Do starts a saga in FIRST, with an undo. Nudge takes it to SECOND, and from there completes it.
class SagaAdminTest : public OneNodeTest {
 protected:
  using NoteSaga = Saga<Note, probe::Phase>;

  SagaAdminTest() {
    saga_.StartOn(ProbeMethods::kDo, [](NoteSaga::Step& step, const Note& note) {
      step.Undo("Undos", ProbeMethods::kDo, note);
      step.Become(probe::FIRST, absl::Hours(1));
    });
    saga_.In(probe::FIRST).On(ProbeMethods::kNudge, [](NoteSaga::Step& step, const Note&) {
      step.Become(probe::SECOND);
    });
    saga_.In(probe::SECOND).On(ProbeMethods::kNudge, [](NoteSaga::Step& step, const Note&) {
      step.Complete();
    });
    Host("Saga", saga_);
  }

  void Start(const Texts& keys) {
    for (const std::string& key : keys) Must(proxy_.Do(MakeNote(key)));
    broker_.Settle();
  }
  void Nudge(const std::string& key) {
    Must(proxy_.Nudge(MakeNote(key)));
    broker_.Settle();
  }
  static SagaChange ChangeOf(SagaChange::Action action, const Texts& keys) {
    SagaChange change;
    change.set_application("Saga");
    change.set_action(action);
    if (action == SagaChange::SEND) change.set_method("probe.Probe/Nudge");
    for (const std::string& key : keys) change.add_sagas()->set_key(key);
    return change;
  }
  // The number that it has changed, and then "KEY: WHY" for each skipped one.
  Texts Apply(const SagaChange& change) {
    const admin::Response response = Must(broker_.admin().ChangeSagas(change));
    broker_.Settle();
    Texts lines{absl::StrCat(response.affected())};
    for (const admin::SkippedSaga& saga : response.skipped_sagas())
      lines.push_back(saga.key() + ": " + saga.why());
    return lines;
  }
  // Each is "KEY ENDING PHASE UNDOS WHY".
  Texts Ended(admin::StateSelection selection = {}) const {
    selection.set_application("Saga");
    admin::Request request;
    *request.mutable_list_ended_sagas() = selection;
    const admin::Response response = Must(broker_.admin().AskAll(request));
    Texts lines;
    for (const admin::EndedSaga& saga : response.ended_sagas()) {
      lines.push_back(absl::StrCat(saga.key(), " ", wire::SagaEnd::Ending_Name(saga.end().ending()), " ",
                                   saga.end().phase(), " ", saga.end().undos(), " ",
                                   saga.end().why().message()));
    }
    return lines;
  }
  Texts In(const std::string& phase) const { return Must(broker_.admin().SagasIn("Saga", phase)); }

  NoteSaga saga_{"probe.Probe"};
  const ProbeProxy proxy_{client_, "Saga"};
};

TEST_F(SagaAdminTest, EachEndLeavesARecordThatOutlastsARestartAndThenLapses) {
  Start({"a", "b", "c"});
  Nudge("a");
  Nudge("a");
  admin::Request drop;
  drop.mutable_drop_state()->set_application("Saga");
  drop.mutable_drop_state()->set_key("c");
  Must(broker_.admin().Ask(drop));
  Start({"a"});
  broker_.Advance(absl::Hours(1));
  broker_.Restart();
  EXPECT_THAT(Ended(), ElementsAre("a COMPLETED SECOND 0 ", "a COMPENSATED FIRST 1 timed out in FIRST",
                                   "b COMPENSATED FIRST 1 timed out in FIRST",
                                   "c DROPPED FIRST 0 dropped by an admin"));
  admin::StateSelection selection;
  selection.set_key("a");
  EXPECT_EQ(Ended(selection).size(), 2);
  selection.set_ending(wire::SagaEnd::COMPLETED);
  EXPECT_THAT(Ended(selection), ElementsAre("a COMPLETED SECOND 0 "));

  broker_.Advance(absl::Hours(7 * 24) - absl::Minutes(30));
  EXPECT_EQ(Ended().size(), 2);
  broker_.Advance(absl::Hours(1));
  EXPECT_THAT(Ended(), IsEmpty());
}

TEST_F(SagaAdminTest, SagasAreFoundByPhaseAndByTheStartOfTheirKeys) {
  Start({"eu-1", "eu-2", "eu-3", "us-1"});
  Nudge("eu-1");
  EXPECT_THAT(In("FIRST"), ElementsAre("eu-2", "eu-3", "us-1"));
  admin::Request request;
  request.mutable_list_states()->set_application("Saga");
  request.mutable_list_states()->set_phase("FIRST");
  request.mutable_list_states()->set_key_prefix("eu-");
  request.mutable_list_states()->set_limit(1);
  const admin::Response first = Must(broker_.admin().Ask(request));
  request.mutable_list_states()->set_cursor(first.cursor());
  const admin::Response second = Must(broker_.admin().Ask(request));
  EXPECT_EQ(first.states().at(0).key() + second.states().at(0).key(), "eu-2eu-3");
  EXPECT_EQ(second.cursor(), "");
}

TEST_F(SagaAdminTest, AnEventThatIsSentTwiceArrivesOnceUnlessTheRepeatIsMeant) {
  Start({"a", "b"});
  SagaChange nudge = ChangeOf(SagaChange::SEND, {"a", "a", "b", "none"});
  EXPECT_THAT(Apply(nudge),
              ElementsAre("2", HasSubstr("a: this change has been made"), "none: no saga runs for this key"));
  broker_.Restart();
  ASSERT_TRUE(Eventually([&] { return Inspector(broker_.admin()).Queue("Saga").instances() == 1; }));
  EXPECT_EQ(Apply(nudge).front(), "0");
  EXPECT_THAT(In("SECOND"), ElementsAre("a", "b"));

  nudge = ChangeOf(SagaChange::SEND, {"a"});
  nudge.set_request_id("on purpose");
  EXPECT_THAT(Apply(nudge), ElementsAre("1"));
  Start({"a"});
  broker_.Advance(absl::Minutes(2));
  EXPECT_EQ(Apply(nudge).front(), "0");
  EXPECT_THAT(Apply(ChangeOf(SagaChange::SEND, {"b"})), ElementsAre("1"));
}

TEST_F(SagaAdminTest, CompensatingSendsEachUndoOnceAndSparesOtherPhasesAndNewSagas) {
  Start({"a", "b", "c"});
  Nudge("c");
  SagaChange change = ChangeOf(SagaChange::COMPENSATE, {"a", "b", "c"});
  change.set_phase("FIRST");
  change.set_reason("no stock");
  EXPECT_THAT(Apply(change), ElementsAre("2", "c: it is in SECOND"));
  Start({"a"});
  EXPECT_EQ(Apply(change).front(), "0");
  EXPECT_THAT(Ended(), ElementsAre("a COMPENSATED FIRST 1 no stock", "b COMPENSATED FIRST 1 no stock"));
  EXPECT_EQ(inspector_.Queue("Undos").messages(), 2);
  EXPECT_THAT(inspector_.StateKeys("Saga"), ElementsAre("a", "c"));
}

TEST_F(SagaAdminTest, ASagaThatLeavesThePhaseBeforeTheRequestArrivesIsNotCompensated) {
  Start({"a"});
  admin::Request pause;
  pause.mutable_pause()->set_application("Saga");
  pause.mutable_pause()->set_paused(true);
  Must(broker_.admin().Ask(pause));
  Nudge("a");
  SagaChange change = ChangeOf(SagaChange::COMPENSATE, {"a"});
  change.set_phase("FIRST");
  EXPECT_THAT(Apply(change), ElementsAre("1"));
  pause.mutable_pause()->set_paused(false);
  Must(broker_.admin().Ask(pause));
  broker_.Settle();
  EXPECT_THAT(In("SECOND"), ElementsAre("a"));
  EXPECT_THAT(inspector_.Dead("Saga"), IsEmpty());
}

TEST_F(SagaAdminTest, DroppingSendsNoUndoAlsoWhenTheTimerFires) {
  Start({"a", "b", "c"});
  SagaChange change = ChangeOf(SagaChange::DROP, {"a", "b"});
  change.set_reason("settled by phone");
  EXPECT_THAT(Apply(change), ElementsAre("2"));
  broker_.Advance(absl::Hours(1));
  EXPECT_THAT(Ended(), ElementsAre("a DROPPED FIRST 0 settled by phone", "b DROPPED FIRST 0 settled by phone",
                                   "c COMPENSATED FIRST 1 timed out in FIRST"));
  EXPECT_EQ(inspector_.Queue("Undos").messages(), 1);
}

TEST_F(SagaAdminTest, WhatNoInstanceTakesIsRefusedAndNoCallerCanCompensate) {
  Start({"a"});
  SagaChange change = ChangeOf(SagaChange::SEND, {"a"});
  change.set_method("probe.Probe/Buy");
  EXPECT_THAT(broker_.admin().ChangeSagas(change),
              Fails(story::kFailedPrecondition, "takes probe.Probe/Buy"));
  EXPECT_THAT(broker_.admin().ChangeSagas(ChangeOf(SagaChange::DROP, {"a", ""})),
              Fails(story::kInvalidArgument, "key"));

  const Client relay = broker_.Connect("Relay");
  Must(relay.OnMessage([](Context& context, const std::string&) {
    context.Send("Saga", internal::kSagaCompensate, google::protobuf::Empty(), {.key = "a"});
    return std::string();
  }));
  Must(client_.Send("Relay", ""));
  broker_.Settle();
  EXPECT_THAT(inspector_.Dead("Saga"), ElementsAre(HasSubstr("only an admin")));
  EXPECT_THAT(In("FIRST"), ElementsAre("a"));
}

}  // namespace
}  // namespace waybill::atomic_test
