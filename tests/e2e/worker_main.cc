// Hosts e2e.Worker as the application Worker, and prints "started N." and "finished N." for each task.
#include <cstdio>
#include <cstdlib>

#include "worker.waybill.h"

namespace e2e {
namespace {

void Report(const char* event, const Task& task) {
  std::printf("%s %d.\n", event, task.number());
  std::fflush(stdout);
}

class Worker final : public WorkerSkeleton {
 public:
  absl::Status Work(waybill::Context& /*context*/, const Task& task) override {
    Report("started", task);
    if (task.action() == Task::FAIL) return absl::FailedPreconditionError(task.note());
    if (task.action() == Task::EXIT) std::_Exit(EXIT_FAILURE);
    while (task.action() == Task::HOLD && std::getchar() != EOF) {
    }
    Report("finished", task);
    return absl::OkStatus();
  }

  absl::StatusOr<Answer> Square(waybill::Context& context, const Task& task) override {
    if (absl::Status worked = Work(context, task); !worked.ok()) return worked;
    Answer answer;
    answer.set_square(task.number() * task.number());
    return answer;
  }

  absl::StatusOr<Answer> SquareLater(waybill::Context& context, const Task& task) override {
    return Square(context, task);
  }
};

}  // namespace
}  // namespace e2e

int main(int argc, char** argv) {
  e2e::Worker worker;
  return waybill::ServiceApplication("Worker").Add(worker).Run(argc, argv);
}
