// A user's services, written against release 0.2. The stores of format 2 hold their state and their journals.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "release_0_2.waybill.h"
#include "waybill/errors.h"
#include "waybill/saga.h"

namespace mill {

inline Job JobOf(const std::string& name, int count = 0, const std::string& note = "") {
  Job job;
  job.set_name(name);
  job.set_count(count);
  job.set_note(note);
  return job;
}

class Mill final : public MillSkeleton {
 public:
  absl::StatusOr<Job> Grind(waybill::Context& context, const Job& job) override {
    if (job.note() == "wrong") return absl::InvalidArgumentError("a wrong job");
    Job& state = context.State<Job>({"mill.FormerJob"});
    state.set_count(state.count() + job.count());
    return state;
  }

  absl::Status Note(waybill::Context& context, const Job& job) override {
    if (job.note() == "wrong") return absl::InvalidArgumentError("a wrong job");
    *context.State<Job>().mutable_note() += job.note();
    return absl::OkStatus();
  }

  // With the note "halt", the first attempt fails after two replies.
  absl::Status List(waybill::Context& context, const Job& job, waybill::StreamWriter<Job>& rows) override {
    const absl::StatusOr<uint64_t> stored = rows.Resume();
    if (!stored.ok()) return stored.status();
    for (int number = static_cast<int>(*stored) + 1; number <= job.count(); ++number) {
      if (job.note() == "halt" && number == 3 && *stored == 0)
        return waybill::RetryAfter(absl::UnavailableError("halted"), absl::Hours(1));
      if (absl::Status written = rows.Write(JobOf("", number, absl::StrCat("attempt ", context.attempt())));
          !written.ok())
        return written;
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Job> Sum(waybill::Context& /*context*/, waybill::StreamReader<Job>& jobs) override {
    int sum = 0;
    while (const std::optional<Job> job = jobs.Read()) sum += job->count();
    if (!jobs.status().ok()) return jobs.status();
    return JobOf("", sum);
  }

  absl::Status Echo(waybill::Context& /*context*/, waybill::StreamReader<Job>& jobs,
                    waybill::StreamWriter<Job>& echoes) override {
    absl::Status status = echoes.SendHeaders({{"first", "1"}});
    while (const std::optional<Job> job = jobs.Read()) status.Update(echoes.Write(*job));
    status.Update(echoes.SetTrailers({{"last", "2"}}));
    return status;
  }
};

class Bakery final : public BakerySkeleton {
 public:
  // A run's result has the `stamp` of the process that ran its function. "mismatch" takes other steps.
  explicit Bakery(std::string stamp) : stamp_(std::move(stamp)) {}

  // The note says how it ends: "sleep", "signal", "fail", or at once.
  waybill::Task<Job> Bake(waybill::Workflow& flow, Job job) override {
    if (stamp_ == "mismatch") co_return co_await Rest(flow);
    flow.Undo("Mill", MillMethods::kNote, JobOf(flow.key(), 0, "undone"));
    absl::StatusOr<Job> ground = co_await flow.Call("Mill", MillMethods::kGrind, job);
    if (!ground.ok()) co_return ground.status();
    const uint64_t random = flow.Random();
    const absl::StatusOr<std::string> stamp = co_await flow.Run("stamp", [&](waybill::Step& step) {
      return step.attempt() > 0 && !step.id().empty() && !step.cancelled() ? absl::StrCat(stamp_, " ", random)
                                                                           : "";
    });
    if (!stamp.ok()) co_return stamp.status();
    if (!stamp->ends_with(absl::StrCat(" ", random))) co_return absl::DataLossError("another random number");
    ground->set_note(stamp->substr(0, stamp->find(' ')));
    if (flow.Changed("status")) flow.SetStatus("baked");
    const absl::Status ended = co_await End(flow, job.note());
    if (!ended.ok()) co_return ended;
    co_return ground;
  }

  // Takes the steps that Bake does not, and gives the sum of their results.
  waybill::Task<Job> Tour(waybill::Workflow& flow, Job job) override {
    if (job.count() == 0) co_return flow.Restart(JobOf(job.name(), 1));
    flow.RetireChange("earlier");
    const absl::Time start = flow.Now();
    const waybill::CallOptions options{.timeout = absl::Hours(1)};
    const Job first = JobOf("first", 1);
    const Job second = JobOf("second", 2);
    waybill::Awaitable<std::tuple<absl::StatusOr<Job>, absl::Status>> both =
        flow.All(flow.Call("Mill", MillMethods::kGrind, first, options), flow.Sleep(absl::Minutes(1)));
    const auto [ground, slept] = co_await both;
    const auto shorter = co_await flow.Any(flow.Sleep(absl::Hours(1)), flow.Sleep(absl::Minutes(1)));

    std::vector<waybill::Task<Job>> calls;
    calls.push_back(flow.Call("Mill", MillMethods::kGrind, second));
    const std::vector<absl::StatusOr<Job>> replies = co_await flow.All(std::move(calls));
    std::vector<waybill::Task<>> steps;
    steps.push_back(flow.Sleep(absl::Hours(1)));
    steps.push_back(flow.Run("nothing", [](waybill::Step&) { return absl::OkStatus(); }, {.attempts = 2}));
    const auto [winner, status] = co_await flow.Any(std::move(steps));

    if (!ground.ok() || !slept.ok() || !replies[0].ok() || !status.ok() || flow.cancelled() ||
        shorter.index() != 1 || winner != 1 || flow.Now() - start != absl::Minutes(2))
      co_return absl::InternalError("a step gave a wrong result");
    flow.Send("Mill", MillMethods::kNote, JobOf("first", 0, "toured"));
    flow.Publish("tours.ended", job);
    co_return JobOf(job.name(), ground->count() + replies[0]->count());
  }

 private:
  static waybill::Task<Job> Rest(waybill::Workflow& flow) {
    const absl::Status slept = co_await flow.Sleep(absl::Hours(1));
    co_return absl::AbortedError(slept.message());
  }

  static waybill::Task<> End(waybill::Workflow& flow, std::string how) {
    if (how == "fail") co_return absl::AbortedError("burnt");
    if (how == "sleep") co_return co_await flow.Sleep(absl::Hours(1));
    if (how != "signal") co_return absl::OkStatus();
    const absl::StatusOr<Job> approval = co_await flow.Signal(BakeryMethods::kApprove);
    co_return approval.status();
  }

  std::string stamp_;
};

// Has a job ground, and waits to be closed. With the note "timeout" it waits for an hour.
class Cases final : public waybill::Saga<Job, Phase> {
 public:
  Cases() : Saga("mill.Case") {
    DataRenamedFrom("mill.FormerJob");
    PhaseRenamedFrom("RESTING", WAITING);
    StartOn(CaseMethods::kOpen, [](Step& step, const Job& job) {
      step.data() = job;
      step.Request("Mill", MillMethods::kGrind, job, CaseMethods::kOnGround);
      step.Undo("Mill", MillMethods::kNote, JobOf(job.name(), 0, "undone"));
      step.Become(GRINDING);
    });
    In(GRINDING).On(CaseMethods::kOnGround, [](Step& step, const Job&) {
      if (step.data().note() == "timeout") {
        step.Become(WAITING, absl::Hours(1));
      } else {
        step.Become(WAITING);
      }
    });
    In(WAITING).On(CaseMethods::kClose, [](Step& step, const Job&) { step.Complete(); });
  }
};

}  // namespace mill
