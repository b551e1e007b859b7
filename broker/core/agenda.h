#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "broker/core/now.h"

namespace waybill::core {

// The earliest time at which something is due, on each clock.
struct Wake {
  Millis wall = kNever;
  Millis steady = kNever;

  void AtWall(Millis time) { wall = std::min(wall, time); }
  void AtSteady(Millis time) { steady = std::min(steady, time); }
};

class Agenda;

// A part of the node that has work of its own: after a change, at a time, or before a commit.
class Task {
 public:
  explicit Task(Agenda& agenda);
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task();

  // Has Step() called in this turn of the node. A new task is stirred.
  void Stir();
  // Has Seal() called before the next commit.
  void SealLater();

  // Expires with the task, for reads that it has started.
  std::weak_ptr<void> lifetime() const { return lifetime_; }

 private:
  friend class Agenda;

  // Does what can be done now, and says when to be called again.
  virtual void Step(Wake& /*wake*/) {}
  // Writes what has gathered in memory.
  virtual void Seal() {}

  Agenda& agenda_;
  const uint64_t serial_;
  const std::shared_ptr<void> lifetime_ = std::make_shared<bool>();
  bool stirred_ = false;
  bool unsealed_ = false;
  Wake wake_;
};

// Runs the tasks that have something to do, so that idle ones cost nothing. The order is reproducible.
class Agenda {
 public:
  // Steps tasks until none is stirred or due.
  void Run(Now now);
  // Seals tasks, and steps those that this stirs, until all is ready to commit.
  void Seal(Now now);

  // How long until a task is due.
  Millis TimeToNext(Now now) const;

 private:
  friend class Task;
  using Timers = std::map<std::pair<Millis, uint64_t>, Task*>;

  static void Move(Timers& timers, Task& task, Millis& from, Millis to);

  uint64_t last_serial_ = 0;
  std::map<uint64_t, Task*> stirred_;
  std::map<uint64_t, Task*> unsealed_;
  Timers wall_;
  Timers steady_;
};

}  // namespace waybill::core
