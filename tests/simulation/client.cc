#include "tests/simulation/client.h"

#include "rpc/wire/limits.h"
#include "rpc/wire/topics.h"

namespace waybill::simulation {

Client::Client(World& world, Model& model, Machine& machine, std::string application)
    : world_(world),
      model_(model),
      machine_(machine),
      application_(std::move(application)),
      incarnation_(world.Random()) {
  world_.In(0, [this] { Connect(); });
}

void Client::Connect() {
  const auto on_frame = [this](const wire::Frame& frame) {
    if (frame.has_welcome()) {
      welcomed_ = true;
      OnWelcome(frame.welcome());
    }
    OnFrame(frame);
  };
  const auto pipe = std::make_shared<Pipe>(world_);
  end_ = pipe->Attach(0, {on_frame, [this] { OnClosed(); }});
  if (!machine_.Accept(pipe)) return pipe->Cut();
  wire::Frame frame;
  frame.mutable_hello()->set_protocol(wire::kProtocolVersion);
  frame.mutable_hello()->set_application(application_);
  frame.mutable_hello()->set_token(application_);
  frame.mutable_hello()->set_incarnation(incarnation_);
  Send(frame);
}

void Client::OnClosed() {
  ++connection_number_;
  end_.reset();
  if (std::exchange(welcomed_, false)) OnDisconnected();
  world_.In(world_.Between(5, 200), [this] { Connect(); });
}

void Client::Restart(bool silently) {
  if (!end_) return;
  end_->Abandon();
  if (!silently) end_->pipe->Cut();
  incarnation_ = world_.Random();
  OnClosed();
}

void Operator::Ask(admin::Request request) {
  if (!connected()) return;
  if (request.purge().application() == kWork) model().OnPurge(node());
  wire::Frame frame;
  wire::Question& question = *frame.add_questions();
  question.set_number(requests_.size());
  *question.mutable_request() = requests_.emplace_back(std::move(request));
  Send(frame);
}

void Operator::OnFrame(const wire::Frame& frame) {
  for (const wire::Answer& answer : frame.answers()) {
    if (requests_[answer.number()].has_list_dead()) {
      for (const admin::MessageReport& letter : answer.response().messages()) Edit(letter);
      continue;
    }
    if (answer.response().cursor().empty()) continue;
    admin::Request next = requests_[answer.number()];
    (next.has_purge()  ? next.mutable_purge()
     : next.has_peek() ? next.mutable_peek()
                       : next.mutable_retry_dead())
        ->set_cursor(answer.response().cursor());
    Ask(std::move(next));
  }
}

void Operator::SetPaused(bool paused) {
  admin::Request request;
  request.mutable_pause()->set_application(kWork);
  request.mutable_pause()->set_paused(paused);
  Ask(std::move(request));
}

void Operator::RetryDeadLetters() {
  admin::Request request;
  request.mutable_retry_dead()->set_application(kWork);
  Ask(std::move(request));
}

void Operator::EditDeadLetters() {
  admin::Request request;
  request.mutable_list_dead()->set_application(kWork);
  Ask(std::move(request));
}

void Operator::Edit(const admin::MessageReport& letter) {
  const wire::Message& message = letter.message();
  if (message.has_edit() || message.has_request_status()) return;
  admin::Request request;
  request.mutable_edit_dead()->set_application(kWork);
  *request.mutable_edit_dead()->mutable_id() = message.id();
  request.mutable_edit_dead()->set_payload(message.payload() + kEditSuffix);
  Ask(std::move(request));
}

void Operator::Purge(const std::string& queue) {
  admin::Request request;
  request.mutable_purge()->set_application(queue);
  Ask(std::move(request));
}

void Operator::Peek() {
  admin::Request request;
  request.mutable_peek()->set_application(kWork);
  Ask(std::move(request));
}

void Operator::SendNoise(const std::string& destination, int count, size_t bytes) {
  if (!connected()) return;
  wire::Frame frame;
  wire::Batch& batch = *frame.add_batches();
  batch.set_lane(world().Random());
  batch.set_destination(destination.empty() ? wire::kBrokerName : destination);
  batch.set_first_sequence(1);
  for (int i = 0; i < count; ++i) {
    wire::Message& message = *batch.add_messages();
    message.set_payload(std::string(bytes, 'n'));
    if (destination.empty()) message.set_topic("noise.today");
  }
  Send(frame);
}

void IdThief::Reuse(const wire::Id& id) {
  if (!connected() || !used_.insert(id.stream()).second) return;
  wire::Frame frame;
  wire::Batch& batch = *frame.add_batches();
  batch.set_lane(id.stream());
  batch.set_destination(kName);
  batch.set_first_sequence(1);
  for (uint64_t number = 1; number <= id.number() + 2; ++number) {
    wire::Message& message = *batch.add_messages();
    message.set_interest(wire::KEEP_RESULT);
    message.set_ttl_ms(1);
  }
  Send(frame);
}

}  // namespace waybill::simulation
