// The services of flows.proto, with their behaviour left to each test.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "flows.waybill.h"

namespace flows {

using waybill::Step;
using waybill::Task;
using waybill::Workflow;

inline Job JobOf(const std::string& id, const std::string& text = "") {
  Job job;
  job.set_id(id);
  job.set_text(text);
  return job;
}

inline Job Text(const std::string& text) { return JobOf("", text); }

class Flows final : public FlowsSkeleton {
 public:
  using Body = std::function<Task<Job>(Workflow&, Job)>;

  Task<Job> Main(Workflow& flow, Job job) override { return main(flow, std::move(job)); }
  Task<Job> Child(Workflow& flow, Job job) override {
    return child ? child(flow, std::move(job)) : FlowsSkeleton::Child(flow, std::move(job));
  }

  Body main;
  Body child;
};

// Lines from any thread.
class Record {
 public:
  void Add(std::string line) {
    const std::scoped_lock lock(mutex_);
    lines_.push_back(std::move(line));
  }
  std::vector<std::string> lines() const {
    const std::scoped_lock lock(mutex_);
    return lines_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> lines_;
};

class Work final : public WorkSkeleton {
 public:
  // Refuses a job whose text is "bad".
  absl::StatusOr<Job> Do(waybill::Context& /*context*/, const Job& job) override {
    record.Add("do " + job.text());
    if (job.text() == "bad") return absl::InvalidArgumentError("a bad job");
    return Text("did " + job.text());
  }
  absl::Status Undo(waybill::Context& /*context*/, const Job& job) override {
    record.Add("undo " + job.text());
    return absl::OkStatus();
  }
  absl::Status Tell(waybill::Context& /*context*/, const Job& job) override {
    record.Add("tell " + job.text());
    return absl::OkStatus();
  }

  Record record;
};

}  // namespace flows
