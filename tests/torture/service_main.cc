// Hosts one application of the torture: Router, Sagas, Flows, or a ledger of any other name.
#include <cstdint>
#include <string>

#include "absl/random/random.h"
#include "ledger.waybill.h"
#include "waybill/saga.h"
#include "waybill/transactional_router.h"

namespace torture {
namespace {

using waybill::Context;

absl::Status FailAtRandom() {
  thread_local absl::BitGen random;
  return absl::Bernoulli(random, 0.02) ? absl::UnavailableError("a random failure") : absl::OkStatus();
}

absl::Status Write(Context& context, const Entry& entry) {
  context.State<Page>().add_numbers(entry.number());
  return FailAtRandom();
}

Entry Numbered(const std::string& page, int number) {
  Entry entry;
  entry.set_page(page);
  entry.set_number(number);
  return entry;
}

class Ledger final : public LedgerSkeleton {
 public:
  absl::Status Add(Context& context, const Entry& entry) override { return Write(context, entry); }
  absl::Status Announce(Context& context, const Entry& entry) override {
    context.Publish("entries", entry);
    return Write(context, entry);
  }
  absl::Status Refuse(Context& context, const Entry& entry) override {
    Write(context, entry).IgnoreError();
    return absl::InvalidArgumentError("refused");
  }
  absl::StatusOr<Entry> Echo(Context& /*context*/, const Entry& entry) override { return entry; }
  absl::StatusOr<Entry> RefuseEcho(Context& /*context*/, const Entry& /*entry*/) override {
    return absl::InvalidArgumentError("refused");
  }
  absl::StatusOr<Page> Read(Context& context, const Entry& /*entry*/) override {
    return context.State<Page>();
  }
  absl::StatusOr<Page> Close(Context& context, const Entry& /*entry*/) override {
    return std::exchange(context.State<Page>(), {});
  }
  absl::Status AddOrThrottle(Context& context, const Entry& entry) override {
    const absl::Status status = Write(context, entry);
    return status.ok() ? status : waybill::Throttled(status, absl::Milliseconds(20));
  }
  // Even attempts resume, and odd ones start anew.
  absl::Status List(Context& context, const Entry& entry, waybill::StreamWriter<Entry>& entries) override {
    const absl::StatusOr<uint64_t> first = context.attempt() % 2 == 0 ? entries.Resume() : 0;
    absl::Status status = first.status();
    for (int number = static_cast<int>(first.value_or(0)); status.ok() && number < entry.number(); ++number) {
      status = entries.Write(Numbered(entry.page(), number));
      status.Update(FailAtRandom());
    }
    return status;
  }
};

class Flow final : public FlowSkeleton {
 public:
  waybill::Task<Page> Fill(waybill::Workflow& flow, Plan plan) override {
    for (int number = 0; number < plan.count(); ++number) {
      const absl::Status added = co_await AddStep(flow, number);
      if (!added.ok()) co_return added;
    }
    // Even a sleep of no time would be due in an hour, if the broker's clock is ahead for a moment.
    const absl::Duration left = absl::FromUnixMillis(plan.sleep_until_ms()) - flow.Now();
    if (left > absl::ZeroDuration()) {
      const absl::Status slept = co_await flow.Sleep(left);
      if (!slept.ok()) co_return slept;
    }
    const absl::StatusOr<Entry> last = co_await flow.Signal(FlowMethods::kFinish);
    if (!last.ok()) co_return last.status();
    flow.Undo("Ledger@c", LedgerMethods::kAdd, Numbered(flow.key(), -2));
    const absl::Status added = co_await flow.Call("Ledger@c", LedgerMethods::kAdd, *last);
    if (!added.ok()) co_return added;
    if (last->number() < 0) co_return absl::OutOfRangeError("a negative number");
    co_return co_await flow.Call("Ledger@c", LedgerMethods::kClose, *last);
  }

 private:
  // The entry passes through the journal, as the result of a function.
  static waybill::Task<> AddStep(waybill::Workflow& flow, int number) {
    const std::string page = flow.key();
    const auto make = [&](waybill::Step&) -> absl::StatusOr<Entry> {
      if (absl::Status failure = FailAtRandom(); !failure.ok()) return failure;
      return Numbered(page, number);
    };
    const absl::StatusOr<Entry> entry = co_await flow.Run("make", make);
    if (!entry.ok()) co_return entry.status();
    co_return co_await flow.Call("Ledger@c", LedgerMethods::kAdd, *entry);
  }
};

int Host(const std::string& name, int argc, char** argv) {
  if (name == "Router") {
    const auto onward = [](const waybill::RoutedMessage&) {
      return std::vector<waybill::Address>{"Ledger@c"};
    };
    return waybill::TransactionalRouter(name, onward).Run(argc, argv);
  }
  Ledger ledger;
  Flow flow;
  waybill::Saga<Entry, Phase> saga("torture.EchoSaga");
  saga.StartOn(EchoSagaMethods::kBegin, [](auto& step, const Entry& entry) {
    step.Request("Ledger@c", LedgerMethods::kEcho, entry, EchoSagaMethods::kOnEcho);
    step.Become(ECHOING, absl::Hours(24));
  });
  saga.In(ECHOING).On(EchoSagaMethods::kOnEcho, [](auto& step, const Entry& entry) {
    step.context().Send("Audit@a", LedgerMethods::kAdd, entry);
    step.Complete();
  });
  waybill::ServiceApplication application(name, {.concurrency = 4});
  if (name == "Sagas") return application.Add(saga).Run(argc, argv);
  if (name == "Flows") return application.Add(flow).Run(argc, argv);
  return application.Add(ledger).OnEvent<Entry>(Write).Run(argc, argv);
}

}  // namespace
}  // namespace torture

// torture_service APPLICATION, with the broker and the credentials in the environment
int main(int argc, char** argv) { return argc < 2 ? 2 : torture::Host(argv[1], argc - 1, argv + 1); }
