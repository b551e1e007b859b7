#include "broker/gateways/grpc/conversation.h"

#include <utility>

#include "broker/gateways/grpc/details.h"
#include "rpc/client/clock.h"
#include "rpc/wire/status.h"

namespace waybill::plain_grpc {
namespace {

const char* NameOf(Progress progress) {
  if (progress == Progress::kDidNotRun) return "did-not-run";
  return progress == Progress::kRan ? "ran" : "may-have-run";
}

}  // namespace

transport::IncomingCall::Ending EndingOf(const absl::Status& error) {
  transport::IncomingCall::Ending ending{
      .code = error.code(), .message = TextOf(error), .details = EncodeDetails(error)};
  ending.trailers.emplace("waybill-progress", NameOf(ProgressOf(error)));
  if (const auto id = MessageIdOf(error)) ending.trailers.emplace(kIdMetadata, id->ToString());
  return ending;
}

std::function<void()> Conversation::Here(std::function<void()> task) const {
  return [tray = tray_, number = number_, task = std::move(task)] { tray->Put({number, task}); };
}

void Conversation::Read(std::function<void(std::optional<std::string>)> then) {
  exchange_->Read([tray = tray_, number = number_, then = std::move(then)](std::optional<std::string> read) {
    tray->Put({number, [then, read = std::move(read)]() mutable { then(std::move(read)); }});
  });
}

void Conversation::Write(const std::string& message, std::function<void()> then) {
  writing_ = true;
  auto go_on = Here([this, then = std::move(then)] {
    writing_ = false;
    then();
  });
  // A write fails only when the call is over, and the desk hears of that.
  exchange_->Write(message, [go_on = std::move(go_on)](bool written) {
    if (written) go_on();
  });
}

void Conversation::SetAlarm(absl::Duration span, std::function<void()> then) {
  alarm_ = Alarm{internal::DeadlineIn(span), std::move(then)};
}

void Conversation::End(const transport::IncomingCall::Ending& ending, std::shared_ptr<void> keepsake) {
  ended_ = true;
  // An ending cannot overtake a write. Left unfinished, the call is cancelled.
  if (!writing_) exchange_->Finish(ending, [keepsake = std::move(keepsake)] {});
}

void Conversation::Refuse(const absl::Status& why) { End(EndingOf(wire::With(why, wire::DID_NOT_RUN))); }

}  // namespace waybill::plain_grpc
