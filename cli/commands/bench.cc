#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <random>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "cli/bench/child_process.h"
#include "cli/bench/driver.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "view/json.h"
#include "view/text.h"

namespace waybill::cli::bench_command {
namespace {

constexpr Option<Delivery> kDelivery{"--delivery RULE", ReadDelivery,
                                     "persistent (the default), transient or direct"};
constexpr Option<int64_t> kCalls{"--calls N", ReadCount, "How many calls to make (default: 1000000)"};
constexpr Option<int64_t> kInFlight{"--in-flight N", ReadCount,
                                    "How many may wait for their OK at once (default: 1024)"};
constexpr Option<uint64_t> kSize{"--size BYTES", wire::ParseSize,
                                 "Random bytes in each request (default: 256)"};
constexpr Option<int64_t> kConnections{"--connections N", ReadCount,
                                       "How many clients share the calls in flight (default: 1)"};
constexpr Option<int64_t> kKeys{"--keys N", ReadCount,
                                "Give the calls this many keys, in rotation (default: none)"};
constexpr Switch kResults{"--results", "Call a method that has a result, and wait for each result"};
constexpr Switch kIdempotent{"--idempotent", "Give each call an idempotency key of its own"};
constexpr Switch kBacklog{"--backlog", "Queue all calls first, and time only the draining"};
constexpr Switch kInline{"--inline", "Run callbacks and handlers on the I/O threads"};
constexpr Switch kInlineCaller{"--inline-caller", "Run only the caller's callbacks on its I/O threads"};
constexpr Switch kGrpc{"--grpc", "Connect through gRPC, in place of the framed socket"};
constexpr Option<std::string> kOtherBroker{"--broker ADDR", ReadBrokerAddresses,
                                           "Use this broker, or the active one of several with commas "
                                           "between (default: start one, with its data under this folder)"};
constexpr Switch kAlwaysJson{"--json", "Changes nothing: the result is always JSON"};

// The caller keeps each call's latency, and each request in flight, in memory.
constexpr int64_t kMaxCalls = 100'000'000;
constexpr int64_t kMaxInFlight = 1'000'000;
constexpr uint64_t kMaxBytesInFlight = uint64_t{1} << 30;
// Without --inline-caller, each has a thread.
constexpr int64_t kMaxConnections = 5'000;

absl::Status CheckCombination(const Workload& workload) {
  if (workload.connections > std::min(workload.in_flight, workload.calls))
    return UsageError("--connections: at most as many as --in-flight and --calls");
  if (workload.delivery == Delivery::kDirect && workload.idempotent)
    return UsageError("--idempotent: not for direct calls");
  if (workload.delivery == Delivery::kDirect && workload.backlog)
    return UsageError("--backlog: not for direct calls");
  if (workload.backlog && workload.results)
    return UsageError("--backlog: not with --results, since a paused queue gives none");
  return absl::OkStatus();
}

absl::StatusOr<Workload> WorkloadOf(const Arguments& arguments) {
  const Workload workload{.delivery = arguments.Find(kDelivery).value_or(Delivery::kPersistent),
                          .calls = arguments.Find(kCalls).value_or(1'000'000),
                          .in_flight = arguments.Find(kInFlight).value_or(1024),
                          .size = arguments.Find(kSize).value_or(256),
                          .connections = arguments.Find(kConnections).value_or(1),
                          .keys = arguments.Find(kKeys).value_or(0),
                          .results = arguments.Has(kResults),
                          .idempotent = arguments.Has(kIdempotent),
                          .backlog = arguments.Has(kBacklog),
                          .inline_caller = arguments.Has(kInline) || arguments.Has(kInlineCaller),
                          .inline_service = arguments.Has(kInline),
                          .grpc_only = arguments.Has(kGrpc)};
  if (workload.calls > kMaxCalls) return UsageError(absl::StrCat("--calls: at most ", kMaxCalls));
  if (workload.in_flight > kMaxInFlight)
    return UsageError(absl::StrCat("--in-flight: at most ", kMaxInFlight));
  if (workload.size > kMaxBytesInFlight / std::min(workload.in_flight, workload.calls)) {
    return UsageError("--size times --in-flight: at most " + view::SizeText(kMaxBytesInFlight));
  }
  if (workload.connections > kMaxConnections)
    return UsageError(absl::StrCat("--connections: at most ", kMaxConnections));
  if (absl::Status combined = CheckCombination(workload); !combined.ok()) return combined;
  return workload;
}

absl::StatusOr<Measurement> MeasureAs(const std::string& application, const std::string& broker,
                                      const Workload& workload) {
  std::vector<std::string> command{"bench-service", application, "--broker", broker};
  if (workload.inline_service) command.emplace_back("--inline");
  if (workload.grpc_only) command.emplace_back("--grpc");
  const auto service = ChildProcess::Start(std::move(command), "serving as ");
  if (!service.ok()) return service.status();
  return RunWorkload(broker, application, workload);
}

// Uses a connection of its own and closes it, since an idle client's thread would slow the measured one.
absl::Status SendAdminRequest(const std::string& broker, const admin::Request& request) {
  const absl::StatusOr<Client> client = Client::Connect(kDefaultApplication, {.broker = broker});
  return client.ok() ? Admin(*client).AskAll(request).status() : client.status();
}

// Leaves the broker as it was found, even after a run that was cut short.
absl::Status RemoveApplication(const std::string& broker, const std::string& application) {
  admin::Request request;
  request.mutable_purge()->set_application(application);
  absl::Status status = SendAdminRequest(broker, request);
  request.mutable_remove_application()->set_name(application);
  status.Update(SendAdminRequest(broker, request));
  return status;
}

// Each run has an application of its own, so it gets nobody else's messages.
absl::StatusOr<Measurement> MeasureOn(const std::string& broker, const Workload& workload) {
  const std::string application = absl::StrCat("bench-", absl::Hex(std::random_device()(), absl::kZeroPad8));
  admin::Request add;
  add.mutable_add_application()->set_name(application);
  if (absl::Status added = SendAdminRequest(broker, add); !added.ok()) return added;

  absl::StatusOr<Measurement> measurement = MeasureAs(application, broker, workload);
  if (const absl::Status removed = RemoveApplication(broker, application); !removed.ok()) {
    Note(absl::StrCat("could not remove the application ", application, ": ", removed.message()));
  }
  return measurement;
}

// The folder is not under /tmp, which may be memory, where an fsync costs nothing.
absl::StatusOr<Measurement> MeasureOnOwnBroker(const Workload& workload) {
  std::string folder = "waybill-bench-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr)
    return absl::ErrnoToStatus(errno, "cannot create a scratch folder here");
  const absl::Cleanup remover = [&folder] {
    std::error_code error;
    std::filesystem::remove_all(folder, error);
    if (error) Note(absl::StrCat("could not remove ", folder, ": ", error.message()));
  };
  const auto broker = ChildProcess::Start(
      {"broker", "--data", folder, "--listen", "127.0.0.1:0", "--http", "off"}, "listening on ");
  if (!broker.ok()) return broker.status();
  return MeasureOn((*broker)->ready_text(), workload);
}

view::JsonObject ResultJson(const Workload& workload, const Measurement& measurement) {
  const double seconds = measurement.elapsed.count();
  view::JsonObject json;
  json.Number("calls_per_second", std::llround(static_cast<double>(workload.calls) / seconds));
  json.Number("p50_us", measurement.p50_us).Number("p99_us", measurement.p99_us);
  json.Json("seconds", absl::StrFormat("%.3f", seconds)).Text("delivery", DeliveryName(workload.delivery));
  return json.Number("calls", workload.calls)
      .Number("in_flight", workload.in_flight)
      .Number("size", workload.size)
      .Number("connections", workload.connections)
      .Number("keys", workload.keys);
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Workload> workload = WorkloadOf(arguments);
  if (!workload.ok()) return workload.status();
  CatchStopSignals();
  const absl::StatusOr<Measurement> measurement = arguments.Has(kOtherBroker)
                                                      ? MeasureOn(arguments.Get(kOtherBroker), *workload)
                                                      : MeasureOnOwnBroker(*workload);
  if (measurement.ok()) Print(ResultJson(*workload, *measurement).ToString());
  return measurement.status();
}

}  // namespace

Command Definition() {
  return {.name = "bench",
          .summary = "Measure typed calls, with caller, broker and service in three processes",
          .examples = {"waybill bench", "waybill bench --delivery direct --in-flight 256",
                       "waybill bench --calls 10000 --in-flight 1 --size 4KiB",
                       "waybill bench --results --idempotent", "waybill bench --backlog --keys 10000"},
          .parameters = {kDelivery, kCalls, kInFlight, kSize, kConnections, kKeys, kResults, kIdempotent,
                         kBacklog, kInline, kInlineCaller, kGrpc, kOtherBroker, kAlwaysJson},
          .run = Run};
}

}  // namespace waybill::cli::bench_command
