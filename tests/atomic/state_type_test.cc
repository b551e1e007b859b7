// A key's state is never read as another type, unless that type says that it was renamed.

#include "tests/atomic/fixture.h"
#include "waybill/saga.h"
#include "waybill/testing/test_context.h"

namespace waybill::atomic_test {
namespace {

using ::probe::Memo;
using ::testing::AllOf;

auto NamesBothTypes(const char* stored, const char* wanted) {
  return HasSubstr(std::string("is a ") + stored + ", not a " + wanted);
}

class StateTypeTest : public OneNodeTest {
 protected:
  // Runs one instance of the application for one call to Do, with the key "k".
  absl::Status CallOnce(Service& service) {
    ServiceApplication application("Keeper", broker_.client_options());
    EXPECT_EQ(application.Add(service).Start(), absl::OkStatus());
    return ProbeProxy(client_, "Keeper").Do(MakeNote("k", "kept"), {.delivery = Delivery::kDirect});
  }

  absl::Status CallHandler(const std::function<absl::Status(Context&)>& handler) {
    Handlers handlers;
    return CallOnce(
        handlers.On(ProbeMethods::kDo, [&](Context& context, const Note&) { return handler(context); }));
  }

  void StoreNote() {
    ASSERT_EQ(CallHandler([](Context& context) {
                context.State<Note>().set_text("kept");
                return absl::OkStatus();
              }),
              absl::OkStatus());
  }

  // Starts with the call's text as its data, and writes that into the journal at each later call.
  template <typename Data>
  absl::Status CallSaga(const std::string& former_name = "") {
    Saga<Data, probe::Phase> saga("probe.Probe");
    if (!former_name.empty()) saga.DataRenamedFrom(former_name);
    saga.StartOn(ProbeMethods::kDo, [](auto& step, const Note& note) {
      step.data().set_text(note.text());
      step.Become(probe::FIRST);
    });
    saga.In(probe::FIRST).On(ProbeMethods::kDo, [this](auto& step, const Note&) {
      journal_.Add(step.data().text()).IgnoreError();
    });
    return CallOnce(saga);
  }

  wire::State Stored() const {
    admin::Request request;
    request.mutable_list_states()->set_application("Keeper");
    return broker_.admin().Ask(request).value().states().at(0).state();
  }
};

TEST_F(StateTypeTest, AnotherTypeSeesNothingAndOverwritesNothing) {
  StoreNote();
  const absl::Status error = CallHandler([](Context& context) {
    EXPECT_EQ(context.State<Memo>().text(), "");
    context.State<Memo>().set_text("overwritten");
    return absl::OkStatus();
  });
  EXPECT_TRUE(absl::IsFailedPrecondition(error));
  EXPECT_THAT(error.ToString(), NamesBothTypes("probe.Note", "probe.Memo"));
  EXPECT_EQ(Stored().value(), MakeNote("", "kept").SerializeAsString());
}

TEST_F(StateTypeTest, TheErrorIsFinalThoughTheHandlerAsksForARetry) {
  StoreNote();
  Handlers handlers;
  handlers.On(ProbeMethods::kDo, [](Context& context, const Note&) {
    return context.State<Memo>().text().empty() ? absl::UnavailableError("no memo yet") : absl::OkStatus();
  });
  ServiceApplication application("Keeper", broker_.client_options());
  ASSERT_EQ(application.Add(handlers).Start(), absl::OkStatus());
  ASSERT_EQ(ProbeProxy(client_, "Keeper").Do(MakeNote("k")), absl::OkStatus());
  broker_.Settle();
  EXPECT_THAT(inspector_.Dead("Keeper"),
              ElementsAre(AllOf(HasSubstr("failed: "), NamesBothTypes("probe.Note", "probe.Memo"))));
}

TEST_F(StateTypeTest, ARenamedTypeReadsTheStateAndStoresItUnderItsNewName) {
  StoreNote();
  const auto read = [this](Context& context) {
    return journal_.Add(context.State<Memo>({"probe.Note"}).text());
  };
  EXPECT_EQ(CallHandler(read), absl::OkStatus());
  EXPECT_EQ(Stored().type(), "probe.Memo");
  EXPECT_EQ(CallHandler(read), absl::OkStatus());
  EXPECT_THAT(journal_.entries(), ElementsAre("kept", "kept"));
}

TEST_F(StateTypeTest, ASagaDoesNotTakeAHandlersState) {
  StoreNote();
  EXPECT_THAT(CallSaga<Note>().ToString(), NamesBothTypes("probe.Note", "waybill.SagaState"));
  EXPECT_EQ(Stored().type(), "probe.Note");
}

TEST_F(StateTypeTest, AHandlerDoesNotTakeASagasState) {
  ASSERT_EQ(CallSaga<Note>(), absl::OkStatus());
  const auto clear = [](Context& context) { return context.State<Note>().Clear(), absl::OkStatus(); };
  EXPECT_THAT(CallHandler(clear).ToString(), NamesBothTypes("waybill.SagaState", "probe.Note"));
  EXPECT_EQ(Stored().type(), "waybill.SagaState");
}

TEST_F(StateTypeTest, ASagasDataIsReadAsAnotherTypeOnlyAfterADeclaredRename) {
  ASSERT_EQ(CallSaga<Note>(), absl::OkStatus());
  EXPECT_THAT(CallSaga<Memo>().ToString(), NamesBothTypes("probe.Note", "probe.Memo"));
  EXPECT_EQ(CallSaga<Memo>("probe.Note"), absl::OkStatus());
  EXPECT_EQ(CallSaga<Memo>(), absl::OkStatus());
  EXPECT_THAT(journal_.entries(), ElementsAre("kept", "kept"));
}

TEST_F(StateTypeTest, ATestContextReportsItAsAMisuse) {
  testing::TestContext context({.key = "k"});
  context.SetState(MakeNote("", "kept"));
  context.State<Memo>();
  EXPECT_THAT(context.misuse().ToString(), NamesBothTypes("probe.Note", "probe.Memo"));
}

}  // namespace
}  // namespace waybill::atomic_test
