#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "broker/core/effects.h"
#include "rpc/wire/status.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Sends the answer to an admin request. The answer leaves after the next commit, so that it reports nothing
// that a crash could undo.
class AdminResponder {
 public:
  using Observer = std::function<void(const admin::Response&)>;
  using Receiver = std::function<void(wire::Answer&&)>;
  using Editor = std::function<void(admin::Response&)>;

  AdminResponder(Effects& effects, ConnectionId connection, uint64_t number)
      : effects_(&effects), connection_(connection), number_(number) {}
  // For a request that the broker makes itself. `receiver` gets the answer at once, before any commit.
  explicit AdminResponder(Receiver receiver)
      : receiver_(std::make_shared<const Receiver>(std::move(receiver))) {}

  // The same, but it shows `observer` the response, unless the request fails.
  AdminResponder WithObserver(Observer observer) const {
    AdminResponder observed = *this;
    observed.observer_ = std::make_shared<const Observer>(std::move(observer));
    return observed;
  }

  // The same, but `editor` may change the response first.
  AdminResponder WithEditor(Editor editor) const {
    AdminResponder edited = *this;
    edited.editor_ = std::make_shared<const Editor>(std::move(editor));
    return edited;
  }

  // That of the question.
  uint64_t number() const { return number_; }

  void Answer(admin::Response response) const {
    wire::Answer answer;
    *answer.mutable_response() = std::move(response);
    Pass(std::move(answer));
  }
  void Fail(const absl::Status& error, wire::Progress progress = wire::DID_NOT_RUN) const {
    wire::Answer answer;
    *answer.mutable_error() = wire::Encode(error, progress);
    Pass(std::move(answer));
  }
  // Passes on another node's answer.
  void Pass(wire::Answer&& answer) const {
    if (editor_ && !answer.has_error()) (*editor_)(*answer.mutable_response());
    if (observer_ && !answer.has_error()) (*observer_)(answer.response());
    if (receiver_) return (*receiver_)(std::move(answer));
    answer.set_number(number_);
    wire::Answer& passed = *effects_->after_commit.To(connection_, answer.ByteSizeLong()).add_answers();
    passed = std::move(answer);
  }
  void Finish(const absl::Status& status) const { status.ok() ? Answer({}) : Fail(status); }

 private:
  Effects* effects_ = nullptr;
  ConnectionId connection_{};
  uint64_t number_ = 0;
  std::shared_ptr<const Receiver> receiver_;
  std::shared_ptr<const Observer> observer_;
  std::shared_ptr<const Editor> editor_;
};

}  // namespace waybill::core
