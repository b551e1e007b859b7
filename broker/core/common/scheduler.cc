#include "broker/core/common/scheduler.h"

namespace waybill::core {

Task::Task(Scheduler& scheduler) : scheduler_(scheduler), serial_(++scheduler.last_serial_) { Schedule(); }

Task::~Task() {
  scheduler_.scheduled_.erase(serial_);
  scheduler_.uncommitted_.erase(serial_);
  Scheduler::Move(scheduler_.wall_, *this, wakeup_.wall, kNever);
  Scheduler::Move(scheduler_.steady_, *this, wakeup_.steady, kNever);
}

void Task::Schedule() {
  if (!std::exchange(scheduled_, true)) scheduler_.scheduled_[serial_] = this;
}

void Task::SchedulePrepareCommit() {
  if (!std::exchange(uncommitted_, true)) scheduler_.uncommitted_[serial_] = this;
}

void Scheduler::Move(Timers& timers, Task& task, Millis& from, Millis to) {
  if (from == to) return;
  timers.erase({from, task.serial_});
  from = to;
  if (to != kNever) timers[{to, task.serial_}] = &task;
}

void Scheduler::Run(Now now) {
  for (auto timer = wall_.begin(); timer != wall_.end() && timer->first.first <= now.wall; ++timer) {
    timer->second->Schedule();
  }
  for (auto timer = steady_.begin(); timer != steady_.end() && timer->first.first <= now.steady; ++timer) {
    timer->second->Schedule();
  }
  while (!scheduled_.empty()) {
    Task& task = *scheduled_.extract(scheduled_.begin()).mapped();
    task.scheduled_ = false;
    Wakeup wakeup;
    task.Step(wakeup);
    Move(wall_, task, task.wakeup_.wall, wakeup.wall);
    Move(steady_, task, task.wakeup_.steady, wakeup.steady);
  }
}

void Scheduler::PrepareCommit(Now now) {
  while (!uncommitted_.empty()) {
    Task& task = *uncommitted_.extract(uncommitted_.begin()).mapped();
    task.PrepareCommit();
    task.uncommitted_ = false;
    if (uncommitted_.empty()) Run(now);
  }
}

Millis Scheduler::TimeToNext(Now now) const {
  Millis wait = scheduled_.empty() ? kNever : 0;
  if (!wall_.empty()) wait = std::min(wait, wall_.begin()->first.first - now.wall);
  if (!steady_.empty()) wait = std::min(wait, steady_.begin()->first.first - now.steady);
  return std::max<Millis>(wait, 0);
}

}  // namespace waybill::core
