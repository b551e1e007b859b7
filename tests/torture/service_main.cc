// Hosts one application of the torture: Router, Sagas, or a ledger of any other name.
#include <string>

#include "absl/random/random.h"
#include "ledger.waybill.h"
#include "waybill/saga.h"
#include "waybill/transactional_router.h"

namespace torture {
namespace {

using waybill::Context;

absl::Status Write(Context& context, const Entry& entry) {
  context.State<Page>().add_numbers(entry.number());
  thread_local absl::BitGen random;
  return absl::Bernoulli(random, 0.02) ? absl::UnavailableError("a random failure") : absl::OkStatus();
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
};

int Host(const std::string& name, int argc, char** argv) {
  if (name == "Router") {
    const auto onward = [](const waybill::RoutedMessage&) {
      return std::vector<waybill::Address>{"Ledger@c"};
    };
    return waybill::TransactionalRouter(name, onward).Run(argc, argv);
  }
  Ledger ledger;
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
  return application.Add(ledger).OnEvent<Entry>(Write).Run(argc, argv);
}

}  // namespace
}  // namespace torture

// torture_service APPLICATION, with the broker and the credentials in the environment
int main(int argc, char** argv) { return argc < 2 ? 2 : torture::Host(argv[1], argc - 1, argv + 1); }
