#include "broker/core/agenda.h"

namespace waybill::core {

Task::Task(Agenda& agenda) : agenda_(agenda), serial_(++agenda.last_serial_) { Stir(); }

Task::~Task() {
  agenda_.stirred_.erase(serial_);
  agenda_.unsealed_.erase(serial_);
  Agenda::Move(agenda_.wall_, *this, wake_.wall, kNever);
  Agenda::Move(agenda_.steady_, *this, wake_.steady, kNever);
}

void Task::Stir() {
  if (!std::exchange(stirred_, true)) agenda_.stirred_[serial_] = this;
}

void Task::SealLater() {
  if (!std::exchange(unsealed_, true)) agenda_.unsealed_[serial_] = this;
}

void Agenda::Move(Timers& timers, Task& task, Millis& from, Millis to) {
  if (from == to) return;
  timers.erase({from, task.serial_});
  from = to;
  if (to != kNever) timers[{to, task.serial_}] = &task;
}

void Agenda::Run(Now now) {
  for (auto timer = wall_.begin(); timer != wall_.end() && timer->first.first <= now.wall; ++timer) {
    timer->second->Stir();
  }
  for (auto timer = steady_.begin(); timer != steady_.end() && timer->first.first <= now.steady; ++timer) {
    timer->second->Stir();
  }
  while (!stirred_.empty()) {
    Task& task = *stirred_.extract(stirred_.begin()).mapped();
    task.stirred_ = false;
    Wake wake;
    task.Step(wake);
    Move(wall_, task, task.wake_.wall, wake.wall);
    Move(steady_, task, task.wake_.steady, wake.steady);
  }
}

void Agenda::Seal(Now now) {
  while (!unsealed_.empty()) {
    Task& task = *unsealed_.extract(unsealed_.begin()).mapped();
    task.Seal();
    task.unsealed_ = false;
    if (unsealed_.empty()) Run(now);
  }
}

Millis Agenda::TimeToNext(Now now) const {
  Millis wait = stirred_.empty() ? kNever : 0;
  if (!wall_.empty()) wait = std::min(wait, wall_.begin()->first.first - now.wall);
  if (!steady_.empty()) wait = std::min(wait, steady_.begin()->first.first - now.steady);
  return std::max<Millis>(wait, 0);
}

}  // namespace waybill::core
