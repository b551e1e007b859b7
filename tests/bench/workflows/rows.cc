#include "tests/bench/workflows/rows.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <span>
#include <vector>

#include "absl/strings/str_cat.h"
#include "rpc/client/gateway_api.h"
#include "tests/bench/peers/servers.h"
#include "tests/bench/trial.h"
#include "tests/bench/usage_monitor.h"
#include "tests/bench/workflows/request_load.h"
#include "tests/support/broker_process.h"
#include "waybill/admin.h"
#include "workflows.waybill.h"

namespace waybill::workflow_bench {
namespace {

using bench::Must;
using bench::Report;
using bench::Require;

constexpr double kMegabyte = 1e6;

// A broker and the service, both with their defaults, and a client.
class JobSystem {
 public:
  JobSystem() { service_.AwaitLine("serving"); }

  const test_support::BrokerProcess& broker() const { return broker_; }
  const Client& client() const { return client_; }

  admin::ApplicationStatus Status() const {
    admin::Request request;
    request.mutable_status();
    const admin::Response response = Must(Admin(client_).Ask(request));
    for (const admin::ApplicationStatus& application : response.status().applications()) {
      if (application.settings().name() == "Jobs") return application;
    }
    return {};
  }

  double BrokerPeakMegabytes() const { return PeakMegabytes(broker_.process().pid()); }
  double ServicePeakMegabytes() const { return PeakMegabytes(service_.pid()); }

 private:
  double PeakMegabytes(pid_t process) const {
    const bench::UsageMonitor monitor(process, broker_.folder().path());
    return static_cast<double>(monitor.Read().peak_resident_bytes) / kMegabyte;
  }

  const test_support::BrokerProcess broker_;
  const test_support::Process service_{{test_support::ProgramPath("workflow_bench_service")},
                                       broker_.process_options()};
  const Client client_ = Must(Client::Connect("bench", {.broker = broker_.address()}));
};

Job JobOf(const std::string& id, uint64_t number) {
  Job job;
  job.set_id(id);
  job.set_number(static_cast<int>(number));
  return job;
}

Post ThreeStepPost(std::string path, int number) {
  return {.path = std::move(path),
          .json = absl::StrCat(R"({"id":"job-)", number, R"(","number":)", number, "}"),
          .expected = absl::StrCat(R"({"number":)", number + 6, "}")};
}

// A tenth as many runs come first, and do not count.
LoadFigures MeasureAfterWarmUp(const std::string& address, int runs, const std::function<Post(int)>& post) {
  PostAll(address, runs, (runs / 10) + 1, post);
  return PostAll(address, 0, runs, post);
}

LoadFigures MeasureWaybill(int runs) {
  const JobSystem system;
  const LoadFigures figures = MeasureAfterWarmUp(system.broker().http_address(), runs, [](int number) {
    return ThreeStepPost("/api/v1/call/Jobs/waybill.workflow_bench.Jobs/ThreeSteps", number);
  });
  wire::RunSelection selection;
  selection.set_application("Jobs");
  selection.set_key(absl::StrCat("job-", runs - 1));
  const wire::ExportedRun last = Must(Admin(system.client()).GetJournal(selection));
  Require(std::ranges::count(last.entries(), wire::JournalEntry::RESULT, &wire::JournalEntry::kind) == 3,
          "a run's journal lacks its three results");
  return figures;
}

LoadFigures MeasureRestate(const std::string& installation, int runs) {
  const peers::Restate restate(installation);
  return MeasureAfterWarmUp("127.0.0.1:8080", runs, [](int number) {
    return ThreeStepPost(absl::StrCat("/ThreeSteps/job-", number, "/run"), number);
  });
}

void AddFigures(const std::string& system, const LoadFigures& figures, Report& report) {
  report.Add(system + "_per_second", figures.per_second);
  report.Add(system + "_p50_ms", figures.p50_ms);
  report.Add(system + "_p99_ms", figures.p99_ms);
}

// The mean time from one step to the next, so that a rare costly step counts too.
double MeanStepMicroseconds(std::span<const int64_t> nanoseconds) {
  return static_cast<double>(nanoseconds.back() - nanoseconds.front()) / 1e3 /
         static_cast<double>(nanoseconds.size() - 1);
}

// Returns once each of them sleeps. Their results are kept for a caller, but nobody waits.
void PutToSleep(const JobSystem& system, uint64_t from, uint64_t to) {
  constexpr uint64_t kMaxUnstarted = 10'000;
  constexpr uint64_t kBatch = 2000;
  const auto open_runs = [&] { return system.Status().runs().open(); };
  for (uint64_t number = from; number < to; ++number) {
    const Job job = JobOf(absl::StrCat("job-", number), number);
    gateway_api::PendingCall::Start(
        system.client(), "Jobs",
        {.method = JobsMethods::kSleep.name, .payload = job.SerializeAsString(), .wants_result = true},
        {.delivery = Delivery::kPersistent, .key = job.id()}, gateway_api::WaitFor::kAcceptance);
    if (number % kBatch == 0 && number > kMaxUnstarted) bench::AwaitCount(open_runs, number - kMaxUnstarted);
  }
  bench::AwaitCount(open_runs, to);
}

// A run that has long left the service's cache must still go on.
void RequireFirstRunWakes(const JobSystem& system) {
  wire::RunChange cancel;
  cancel.set_application("Jobs");
  cancel.set_action(wire::RunChange::CANCEL);
  cancel.add_runs()->set_key("job-0");
  Require(Must(Admin(system.client()).ChangeRuns(cancel)).affected() == 1, "the first run is not open");
  bench::AwaitCount([&] { return system.Status().runs().cancelled(); }, 1);
}

}  // namespace

Report ThreeStepRate(const std::string& restate_installation, uint64_t runs) {
  // Restate gets a tenth of the runs, which at the target takes it as long.
  const LoadFigures waybill = MeasureWaybill(static_cast<int>(runs));
  const LoadFigures restate = MeasureRestate(restate_installation, static_cast<int>((runs + 9) / 10));
  Report report;
  AddFigures("waybill", waybill, report);
  AddFigures("restate", restate, report);
  report.AddAtLeast("ratio", waybill.per_second / restate.per_second, 10);
  return report;
}

Report StepCost(uint64_t steps) {
  constexpr size_t kEarlyStep = 10;
  const size_t window = std::clamp<size_t>(steps / 20, 2, 500);
  steps = std::max<uint64_t>(steps, kEarlyStep + (2 * window));
  const JobSystem system;
  const JobsProxy jobs(system.client(), "Jobs");
  Must(jobs.async().ManySteps(JobOf("warm-up", window)).Result());
  const StepTimes times = Must(jobs.async().ManySteps(JobOf("measured", steps)).Result());
  const std::span<const int64_t> all(times.nanoseconds().data(), times.nanoseconds().size());
  Require(all.size() == steps, "the run has not taken all its steps");
  const double early = MeanStepMicroseconds(all.subspan(kEarlyStep - 1, window));
  const double late = MeanStepMicroseconds(all.last(window));
  Report report;
  report.Add("steps_averaged", window);
  report.Add("from_step_10_us", early);
  report.Add("up_to_last_step_us", late);
  report.AddAtMost("ratio", late / early, 2);
  return report;
}

Report SleepingRuns(uint64_t runs) {
  const JobSystem system;
  const auto start = std::chrono::steady_clock::now();
  PutToSleep(system, 0, runs / 2);
  const double service_at_half = system.ServicePeakMegabytes();
  PutToSleep(system, runs / 2, runs);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  RequireFirstRunWakes(system);
  Report report;
  report.Add("starts_per_second", static_cast<double>(runs) / elapsed.count());
  report.Add("store_mb",
             static_cast<double>(bench::FolderBytes(system.broker().folder().path())) / kMegabyte);
  report.AddAtMost("broker_peak_mb", system.BrokerPeakMegabytes(), 200);
  report.Add("service_peak_mb", system.ServicePeakMegabytes());
  report.AddAtMost("service_growth_in_second_half", system.ServicePeakMegabytes() / service_at_half, 1.1);
  return report;
}

}  // namespace waybill::workflow_bench
