// A saga's undo withdraws its request wherever that waits, so that no charge runs after its refund.

#include <atomic>
#include <functional>

#include "google/protobuf/text_format.h"
#include "tests/atomic/fixture.h"
#include "waybill/builtin.pb.h"
#include "waybill/saga.h"

namespace waybill::atomic_test {
namespace {

// Do asks the bank at the address in its text for a charge (Ask), with a refund (Do) as the undo. Nudge
// compensates, as does a failed charge.
class ChargeSaga final : public Saga<Note, probe::Phase> {
 public:
  explicit ChargeSaga(const CallOptions& charge_options = {}) : Saga("probe.Probe") {
    StartOn(ProbeMethods::kDo, [charge_options](Step& step, const Note& order) {
      const Note money = MakeNote("", order.key());
      step.Undo(order.text(), ProbeMethods::kDo, money);
      step.Request(order.text(), ProbeMethods::kAsk, money, ProbeMethods::kOnAnswer, charge_options);
      step.Become(probe::FIRST);
    });
    In(probe::FIRST)
        .On(ProbeMethods::kOnAnswer, [](Step&, const Note&) {})
        .On(ProbeMethods::kNudge, [](Step& step, const Note&) { step.Compensate(absl::CancelledError("")); });
  }
};

// Writes "charge ORDER" and "refund ORDER" into a journal.
class Bank final : public probe::ProbeSkeleton {
 public:
  absl::StatusOr<Note> Ask(Context& /*context*/, const Note& money) override {
    if (absl::Status allowed = before_charge(); !allowed.ok()) return allowed;
    journal.Add("charge " + money.text()).IgnoreError();
    return Note();
  }
  absl::Status Do(Context& /*context*/, const Note& money) override {
    return journal.Add("refund " + money.text());
  }

  std::function<absl::Status()> before_charge = [] { return absl::OkStatus(); };
  Journal journal;
};

admin::Response AskAdmin(const Client& client, const std::string& text) {
  admin::Request request;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &request));
  return Admin(client).AskAll(request).value();
}

// Returns once the saga has started, and so has sent its request.
void StartSaga(const Client& client, const std::string& order, const std::string& bank) {
  ASSERT_EQ(ProbeProxy(client, "Saga").Do(MakeNote(order, bank), {.delivery = Delivery::kDirect}),
            absl::OkStatus());
}

void CompensateSaga(const Client& client, const std::string& order) {
  ASSERT_EQ(ProbeProxy(client, "Saga").Nudge(MakeNote(order), {.delivery = Delivery::kDirect}),
            absl::OkStatus());
}

// The charge has a key that its refund lacks, so the order of a key cannot keep them in order.
class UndoTest : public OneNodeTest {
 protected:
  // Runs all that is left, dead letters included.
  void RetryEverything() {
    AskAdmin(client_, "retry_dead {}");
    broker_.Advance(absl::Hours(48));
    EXPECT_THAT(inspector_.Dead(""), IsEmpty());
    EXPECT_EQ(inspector_.Queue("Bank").messages(), 0);
    EXPECT_THAT(inspector_.StateKeys("Saga"), IsEmpty());
  }

  ChargeSaga saga_{{.key = "card"}};
  Bank bank_;
};

TEST_F(UndoTest, ARequestThatIsADeadLetterIsNotRetriedAfterItsUndo) {
  std::atomic<bool> is_down = true;
  bank_.before_charge = [&] { return is_down ? absl::UnavailableError("down") : absl::OkStatus(); };
  Host("Bank", bank_, {.retry = {.attempts = 1}});
  Host("Saga", saga_);
  StartSaga(client_, "7", "Bank");
  broker_.Settle();
  ASSERT_THAT(bank_.journal.entries(), ElementsAre("refund 7"));

  is_down = false;
  RetryEverything();
  EXPECT_THAT(bank_.journal.entries(), ElementsAre("refund 7"));
}

TEST_F(UndoTest, AWaitingRequestIsWithdrawnAlsoAfterARestart) {
  Host("Saga", saga_);
  StartSaga(client_, "7", "Bank");
  broker_.Restart();
  ASSERT_TRUE(Eventually([&] { return inspector_.Queue("Saga").instances() == 1 && client_.connected(); }));
  CompensateSaga(client_, "7");
  broker_.Settle();

  Host("Bank", bank_);
  RetryEverything();
  EXPECT_THAT(bank_.journal.entries(), ElementsAre("refund 7"));
}

TEST_F(UndoTest, ADelayedRequestIsWithdrawn) {
  ChargeSaga saga({.delay = absl::Hours(1)});
  ServiceApplication application("Saga", broker_.client_options());
  ASSERT_EQ(application.Add(saga).Start(), absl::OkStatus());
  Host("Bank", bank_);
  StartSaga(client_, "7", "Bank");
  CompensateSaga(client_, "7");

  RetryEverything();
  EXPECT_THAT(bank_.journal.entries(), ElementsAre("refund 7"));
}

TEST_F(UndoTest, ARequestBetweenRetriesIsWithdrawn) {
  std::atomic<int> attempts = 0;
  bank_.before_charge = [&] { return ++attempts == 1 ? absl::UnavailableError("down") : absl::OkStatus(); };
  Host("Bank", bank_);
  Host("Saga", saga_);
  StartSaga(client_, "7", "Bank");
  broker_.Settle();
  ASSERT_EQ(attempts, 1);
  CompensateSaga(client_, "7");

  RetryEverything();
  EXPECT_THAT(bank_.journal.entries(), ElementsAre("refund 7"));
}

TEST_F(UndoTest, AnUndoWaitsForARunningRequest) {
  std::atomic<bool> is_running = false;
  std::atomic<bool> may_finish = false;
  bank_.before_charge = [&] {
    is_running = true;
    EXPECT_TRUE(Eventually([&] { return may_finish.load(); }));
    return absl::OkStatus();
  };
  Host("Bank", bank_, {.concurrency = 2});
  Host("Saga", saga_);
  StartSaga(client_, "7", "Bank");
  ASSERT_TRUE(Eventually([&] { return is_running.load(); }));
  CompensateSaga(client_, "7");

  // The free worker takes a later message, so it would have taken the undo.
  EXPECT_EQ(ProbeProxy(client_, "Bank").Do(MakeNote("", "other")), absl::OkStatus());
  EXPECT_THAT(bank_.journal.Await(1), ElementsAre("refund other"));
  may_finish = true;
  RetryEverything();
  EXPECT_THAT(bank_.journal.entries(), ElementsAre("refund other", "charge 7", "refund 7"));
}

TEST_F(UndoTest, AnUndoFollowsARequestThatHasRun) {
  Host("Bank", bank_);
  Host("Saga", saga_);
  StartSaga(client_, "7", "Bank");
  broker_.Settle();
  CompensateSaga(client_, "7");

  RetryEverything();
  EXPECT_THAT(bank_.journal.entries(), ElementsAre("charge 7", "refund 7"));
}

TEST_F(UndoTest, AnUndoThatRelease01NotedIsStillSent) {
  {
    Handlers old_saga;
    old_saga.On(ProbeMethods::kDo, [](Context& context, const Note&) {
      auto& state = context.State<SagaState>();
      state.set_phase("FIRST");
      state.mutable_data()->PackFrom(Note());
      SagaState::Undo& undo = *state.add_undos();
      undo.set_address("Bank");
      undo.set_method(std::string(ProbeMethods::kDo.name));
      undo.set_payload(MakeNote("", "7").SerializeAsString());
      undo.set_key("7");
      return absl::OkStatus();
    });
    ServiceApplication application("Saga", broker_.client_options());
    ASSERT_EQ(application.Add(old_saga).Start(), absl::OkStatus());
    StartSaga(client_, "7", "Bank");
  }
  Host("Bank", bank_);
  Host("Saga", saga_);
  CompensateSaga(client_, "7");

  RetryEverything();
  EXPECT_THAT(bank_.journal.entries(), ElementsAre("refund 7"));
}

// The saga runs at the edge, and a bank at each of the other two nodes.
class ChainUndoTest : public ChainTest {
 protected:
  void SetUp() override {
    ASSERT_EQ(saga_application_.Add(saga_).Start(), absl::OkStatus());
    ASSERT_EQ(hub_application_.Add(hub_bank_).Start(), absl::OkStatus());
  }

  ChargeSaga saga_{{.key = "card"}};
  Bank hub_bank_;
  Bank far_bank_;
  ServiceApplication saga_application_{"Saga", edge_.options()};
  ServiceApplication hub_application_{"Bank", hub_.options()};
  ServiceApplication far_application_{"Bank", far_.options()};
  const Client client_ = edge_.Connect("Caller");
};

TEST_F(ChainUndoTest, AnUndoGoesWhereABalancedRouteSentItsRequest) {
  ASSERT_EQ(far_application_.Add(far_bank_).Start(), absl::OkStatus());
  AskAdmin(client_, R"(add_route { name: "banks" match { to_application: "Bank" }
                                   to { address: "Bank@hub" } to { address: "Bank@far" } })");
  // The route sends every charge to the node of the key "card", and would spread the refunds by their keys.
  constexpr size_t kOrders = 20;
  const auto entries = [&] {
    return hub_bank_.journal.entries().size() + far_bank_.journal.entries().size();
  };
  for (size_t order = 0; order < kOrders; ++order) StartSaga(client_, std::to_string(order), "Bank");
  ASSERT_TRUE(Eventually([&] { return entries() == kOrders; }));
  const Journal& charged = hub_bank_.journal.entries().empty() ? far_bank_.journal : hub_bank_.journal;

  for (size_t order = 0; order < kOrders; ++order) CompensateSaga(client_, std::to_string(order));
  ASSERT_TRUE(Eventually([&] { return entries() == 2 * kOrders; }));
  EXPECT_EQ(charged.entries().size(), 2 * kOrders);
}

TEST_F(ChainUndoTest, ARequestBehindALinkThatIsDownIsWithdrawn) {
  far_.Stop();
  StartSaga(client_, "7", "Bank@far");
  CompensateSaga(client_, "7");
  far_.Start();

  // The bank starts once the undo has arrived, since until then the request would be free to run.
  const Inspector far = far_.inspector();
  ASSERT_TRUE(
      Eventually([&] { return !AskAdmin(far_.Connect("admin"), "find { key: '7' }").messages().empty(); }));
  ASSERT_EQ(far_application_.Add(far_bank_).Start(), absl::OkStatus());
  EXPECT_THAT(far_bank_.journal.Await(1), ElementsAre("refund 7"));
  ASSERT_TRUE(Eventually([&] { return far.Queue("Bank").messages() == 0; }));
  EXPECT_THAT(far_bank_.journal.entries(), ElementsAre("refund 7"));
  EXPECT_THAT(far.Dead("Bank"), IsEmpty());
}

}  // namespace
}  // namespace waybill::atomic_test
