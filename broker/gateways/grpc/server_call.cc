#include "broker/gateways/grpc/server_call.h"

#include <utility>

#include "broker/gateways/grpc/error_response.h"
#include "rpc/client/gateway_api.h"

namespace waybill::plain_grpc {

std::function<void()> ServerCall::BindToThread(std::function<void()> task) const {
  return [tasks = tasks_, connection = connection_, number = number_, task = std::move(task)] {
    tasks->Push({connection, number, task});
  };
}

void ServerCall::Read(std::function<void(std::optional<std::string>)> then) {
  incoming_->Read([tasks = tasks_, connection = connection_, number = number_,
                   then = std::move(then)](std::optional<std::string> read) {
    tasks->Push({connection, number, [then, read = std::move(read)]() mutable { then(std::move(read)); }});
  });
}

void ServerCall::Write(const std::string& message, std::function<void()> then) {
  incoming_->Write(message, BeginWrite(std::move(then)));
}

void ServerCall::WriteAll(std::vector<std::string> messages, std::function<void()> then) {
  incoming_->WriteAll(std::move(messages), BeginWrite(std::move(then)));
}

std::function<void(bool)> ServerCall::BeginWrite(std::function<void()> then) {
  writing_ = true;
  auto on_written = BindToThread([this, then = std::move(then)] {
    writing_ = false;
    then();
  });
  // A write fails only when the call is cancelled, which the CallThread handles.
  return [on_written = std::move(on_written)](bool written) {
    if (written) on_written();
  };
}

void ServerCall::SetTimer(absl::Duration delay, std::function<void()> then) {
  timer_ = Timer{gateway_api::DeadlineIn(delay), std::move(then)};
}

void ServerCall::Finish(const transport::IncomingCall::Response& response, std::shared_ptr<void> keep_alive) {
  finished_ = true;
  // gRPC cannot finish a call during a write. The call is then cancelled when this object is destroyed.
  if (!writing_) incoming_->Finish(response, [keep_alive = std::move(keep_alive)] {});
}

void ServerCall::HandOver(std::shared_ptr<ServerCall> successor) {
  successor_ = std::move(successor);
  successor_->connection_ = connection_;
  finished_ = true;
}

void ServerCall::Refuse(const absl::Status& why) { Finish(RefusalResponse(why)); }

}  // namespace waybill::plain_grpc
