#include "broker/gateways/grpc/desk.h"

#include <pthread.h>

#include <vector>

namespace waybill::plain_grpc {

absl::Status Stopping() { return absl::UnavailableError("the broker is stopping"); }

Desk::Desk(const char* thread_name, size_t most)
    : most_(most), thread_([this, thread_name] {
        pthread_setname_np(pthread_self(), thread_name);
        Run();
      }) {}

Desk::~Desk() {
  tray_->Close();
  thread_.join();
}

void Desk::Take(std::shared_ptr<Conversation> conversation) {
  tray_->Put({kNobody, [this, taken = std::move(conversation)]() mutable { Begin(std::move(taken)); }});
}

void Desk::Run() {
  std::vector<Tray::Task> tasks;
  for (bool open = true; open;) {
    open = tray_->Take(alarms_.empty() ? Clock::time_point::max() : alarms_.begin()->first, tasks);
    for (const Tray::Task& task : tasks) {
      if (task.conversation == kNobody) {
        task.run();
      } else {
        Step(task.conversation, [&](Conversation&) { task.run(); });
      }
    }
    RingAlarms();
  }
  while (!conversations_.empty()) DismissOldest(Stopping());
}

void Desk::Begin(std::shared_ptr<Conversation> conversation) {
  if (conversations_.size() == most_)
    DismissOldest(absl::UnavailableError("the broker has too many such streams, and this was the oldest"));
  conversation->tray_ = tray_;
  conversation->number_ = ++last_number_;
  conversations_.emplace(last_number_, std::move(conversation));
  Step(last_number_, [](Conversation& begun) {
    begun.exchange().OnCancelled(begun.Here([&begun] { begun.ended_ = true; }));
    begun.Begin();
  });
}

void Desk::Step(uint64_t number, const std::function<void(Conversation&)>& step) {
  const auto found = conversations_.find(number);
  if (found == conversations_.end()) return;
  Conversation& conversation = *found->second;
  if (conversation.alarm_) alarms_.erase({conversation.alarm_->due, number});
  step(conversation);
  if (conversation.ended_) {
    conversations_.erase(found);
  } else if (conversation.alarm_) {
    alarms_.emplace(conversation.alarm_->due, number);
  }
}

void Desk::RingAlarms() {
  const Clock::time_point now = Clock::now();
  while (!alarms_.empty() && alarms_.begin()->first <= now) {
    Step(alarms_.begin()->second,
         [](Conversation& conversation) { std::exchange(conversation.alarm_, std::nullopt)->ring(); });
  }
}

void Desk::DismissOldest(const absl::Status& why) {
  Step(conversations_.begin()->first, [&](Conversation& oldest) { oldest.Dismiss(why); });
}

}  // namespace waybill::plain_grpc
