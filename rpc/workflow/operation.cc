#include "rpc/workflow/operation.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "rpc/workflow/workflow_run.h"

namespace waybill::internal {
namespace {

// All or Any.
class GroupOperation final : public Operation {
 public:
  GroupOperation(GroupKind kind, std::vector<OperationPtr> members)
      : kind_(kind), members_(std::move(members)), unfinished_(members_.size()) {}

  size_t winner() const { return winner_; }

 private:
  // This loop gives the steps their order, and not the compiler's order of evaluating arguments.
  void OnStart() override {
    if (members_.empty()) return End();
    for (const OperationPtr& member : members_) {
      if (running()) member->Start(run(), this);
    }
  }

  void OnDrop() override {
    for (const OperationPtr& member : members_) member->Drop();
  }

  void OnMemberEnded(Operation& member) override {
    if (kind_ == GroupKind::kAny) {
      winner_ = std::ranges::find(members_, &member, &OperationPtr::get) - members_.begin();
      OnDrop();
    }
    if (--unfinished_ == 0 || kind_ == GroupKind::kAny) End();
  }

  const GroupKind kind_;
  const std::vector<OperationPtr> members_;
  size_t unfinished_;
  size_t winner_ = 0;
};

}  // namespace

void OperationDeleter::operator()(Operation* operation) const { delete operation; }

void Operation::Start(WorkflowRun& owner, Operation* parent) {
  run_ = &owner;
  parent_ = parent;
  state_ = State::kRunning;
  OnStart();
}

void Operation::Drop() {
  if (!running()) return;
  state_ = State::kDropped;
  OnDrop();
}

void Operation::End() {
  state_ = State::kEnded;
  if (parent_ != nullptr) parent_->OnMemberEnded(*this);
}

OperationPtr NewGroup(GroupKind kind, std::vector<OperationPtr> members) {
  return OperationPtr(new GroupOperation(kind, std::move(members)));
}

size_t WinnerOf(const Operation& group) { return static_cast<const GroupOperation&>(group).winner(); }

OperationPtr TaskPromiseBase::MakeOperation(std::coroutine_handle<> from_promise) {
  return OperationPtr(new CoroutineOperation(*this, from_promise));
}

CoroutineOperation::~CoroutineOperation() {
  const WorkflowRun::ActiveScope no_commands(nullptr);
  CallFrame(FrameFunction::kDestroy);
}

void CoroutineOperation::Resume() {
  resuming_ = true;
  while (run().log().failure().ok()) {
    promise_.awaited_ = nullptr;
    CallFrame(FrameFunction::kResume);
    if (from_promise_.done()) return End();
    promise_.awaited_->Start(run(), this);
    if (!promise_.awaited_->ended()) break;
  }
  resuming_ = false;
}

void CoroutineOperation::OnDrop() {
  std::erase(run().ready(), this);
  if (promise_.awaited_ != nullptr) promise_.awaited_->Drop();
}

void CoroutineOperation::OnMemberEnded(Operation& /*member*/) {
  if (!resuming_) run().ready().push_back(this);
}

// A frame starts with pointers to its resume and destroy functions, and the promise follows them. In a
// coroutine that has no local variable and awaits in a condition, g++ 12 puts a flag in front of all that, so
// neither handle works: one has the frame's address, and the other that of the two pointers.
void CoroutineOperation::CallFrame(FrameFunction function) const {
  if (promise_.frame_ == from_promise_)
    return function == FrameFunction::kResume ? from_promise_.resume() : from_promise_.destroy();
  using Function = void (*)(void*);
  static_cast<const Function*>(from_promise_.address())[static_cast<size_t>(function)](
      promise_.frame_.address());
}

}  // namespace waybill::internal
