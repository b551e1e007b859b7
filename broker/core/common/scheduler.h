#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <utility>

#include "broker/core/now.h"

namespace waybill::core {

// The earliest time at which a task has something to do, on each clock.
struct Wakeup {
  void AtWall(Millis time) { wall = std::min(wall, time); }
  void AtSteady(Millis time) { steady = std::min(steady, time); }

  Millis wall = kNever;
  Millis steady = kNever;
};

class Scheduler;

// A part of the node that has work of its own: after a change, at a time, or before a commit.
class Task {
 public:
  // A new task is scheduled.
  explicit Task(Scheduler& scheduler);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task();

  // Has Step() called in this turn of the node.
  void Schedule();
  // Has PrepareCommit() called before the next commit.
  void SchedulePrepareCommit();
  // Expires with the task. Reads that the task has started check it.
  std::weak_ptr<void> lifetime() const { return lifetime_; }

 private:
  friend class Scheduler;

  // Does what can be done now, and says when to be called again.
  virtual void Step(Wakeup& /*wakeup*/) {}
  // Adds to the writes what has gathered in memory.
  virtual void PrepareCommit() {}

  Scheduler& scheduler_;
  const uint64_t serial_;
  const std::shared_ptr<void> lifetime_ = std::make_shared<bool>();
  bool scheduled_ = false;
  bool uncommitted_ = false;
  Wakeup wakeup_;
};

// Runs the tasks that have something to do, so that idle ones cost nothing. The order is reproducible.
class Scheduler {
 public:
  // Steps tasks until none is scheduled or due.
  void Run(Now now);
  // Calls PrepareCommit() on the tasks that have asked for it, and steps those that this schedules, until
  // everything is ready to commit.
  void PrepareCommit(Now now);
  // How long until a task is due.
  Millis TimeToNext(Now now) const;

 private:
  friend class Task;
  using Timers = std::map<std::pair<Millis, uint64_t>, Task*>;

  static void Move(Timers& timers, Task& task, Millis& from, Millis to);

  uint64_t last_serial_ = 0;
  std::map<uint64_t, Task*> scheduled_;
  std::map<uint64_t, Task*> uncommitted_;
  Timers wall_;
  Timers steady_;
};

}  // namespace waybill::core
