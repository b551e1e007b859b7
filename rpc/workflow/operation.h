#pragma once

#include <coroutine>
#include <cstdint>

#include "waybill/task.h"
#include "waybill/workflow_operations.h"

namespace waybill::internal {

// A node in the tree of what a run waits for. A coroutine's one member is what it awaits, a group's members
// are its arguments, and steps are the leaves. Each node is owned by its parent.
class Operation {
 public:
  Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;
  virtual ~Operation() = default;

  bool running() const { return state_ == State::kRunning; }
  bool ended() const { return state_ == State::kEnded; }

  // It may end before this returns. The root has no parent.
  void Start(WorkflowRun& owner, Operation* parent);
  // Stops it and its members without a result, if it is running.
  void Drop();

 protected:
  WorkflowRun& run() const { return *run_; }
  // Tells the parent. That resumes no coroutine, so no operation is destroyed meanwhile.
  void End();

 private:
  enum class State : uint8_t { kNew, kRunning, kEnded, kDropped };

  virtual void OnStart() = 0;
  virtual void OnDrop() = 0;
  virtual void OnMemberEnded(Operation& /*member*/) {}

  State state_ = State::kNew;
  WorkflowRun* run_ = nullptr;
  Operation* parent_ = nullptr;
};

// The coroutine of a Task.
class CoroutineOperation final : public Operation {
 public:
  CoroutineOperation(TaskPromiseBase& promise, std::coroutine_handle<> from_promise)
      : promise_(promise), from_promise_(from_promise) {}
  ~CoroutineOperation() override;

  // Runs the coroutine until it returns, or awaits something that does not end at once.
  void Resume();

 private:
  enum class FrameFunction : uint8_t { kResume, kDestroy };

  void OnStart() override { Resume(); }
  void OnDrop() override;
  void OnMemberEnded(Operation& member) override;
  void CallFrame(FrameFunction function) const;

  TaskPromiseBase& promise_;
  const std::coroutine_handle<> from_promise_;
  bool resuming_ = false;
};

}  // namespace waybill::internal
