#include <optional>
#include <utility>

#include "bench.waybill.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/signals.h"

namespace waybill::cli::bench_service_command {
namespace {

constexpr Option<std::string> kApplication{"APP", ReadApplication, "The application to run as"};
constexpr Switch kInline{"--inline", "Run the handlers on the I/O thread"};
constexpr Switch kGrpc{"--grpc", "Connect through gRPC"};

// Its handlers run one at a time.
class Sink final : public bench::SinkSkeleton {
 public:
  absl::Status Take(Context& /*context*/, const bench::Load& load) override {
    Count(load);
    return absl::OkStatus();
  }

  absl::StatusOr<bench::Receipt> Answer(Context& /*context*/, const bench::Load& load) override {
    Count(load);
    bench::Receipt receipt;
    receipt.set_number(load.number());
    return receipt;
  }

  void AwaitTally(Context& /*context*/, const bench::Goal& goal, Responder<bench::Tally> responder) override {
    goal_ = goal.calls();
    waiting_ = std::move(responder);
    AnswerIfReached();
  }

 private:
  void Count(const bench::Load& load) {
    tally_.set_calls(tally_.calls() + 1);
    tally_.set_sum(tally_.sum() + load.number());
    AnswerIfReached();
  }

  void AnswerIfReached() {
    if (!waiting_ || tally_.calls() < goal_) return;
    waiting_->Finish(tally_);
    waiting_.reset();
  }

  bench::Tally tally_;
  uint64_t goal_ = 0;
  std::optional<Responder<bench::Tally>> waiting_;
};

absl::Status Run(const Arguments& arguments) {
  const SignalQueue signals{SIGINT, SIGTERM};
  Sink sink;
  ServiceApplication application(arguments.Get(kApplication), {.broker = arguments.Get(kBroker),
                                                               .run_inline = arguments.Has(kInline),
                                                               .grpc_only = arguments.Has(kGrpc)});
  if (absl::Status started = application.Add(sink).Start(); !started.ok()) return started;
  Note("serving as " + arguments.Get(kApplication));
  signals.Next();
  return application.Shutdown(absl::Seconds(1));
}

}  // namespace

// Only benchmarks run it, so it has no summary.
Command Definition() {
  return {.name = "bench-service",
          .parameters = {Required(kApplication), Required(kBroker), kInline, kGrpc},
          .run = Run};
}

}  // namespace waybill::cli::bench_service_command
