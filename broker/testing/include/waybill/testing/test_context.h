#pragma once

#include <future>
#include <memory>
#include <utility>
#include <vector>

#include "waybill/context.h"
#include "waybill/responder.h"

namespace waybill::testing {

// A context for calling a handler straight from a unit test:
//
//   TestContext context({.caller = "Shop@edge", .attempt = 3});
//   EXPECT_TRUE(mail.SendSms(context, sms).ok());
class TestContext final : public Context {
 public:
  TestContext() : Context({}) {}
  explicit TestContext(Envelope envelope) : Context(std::move(envelope)) {}

  // Makes cancelled() true.
  void Cancel() { MarkCancelled(); }
  using Context::Cancel;

  // What State() is to start from.
  void SetState(const google::protobuf::Message& state) {
    effects().stored_state = state.SerializePartialAsString();
    effects().stored_state_type = state.GetTypeName();
  }

  // What the handler has sent and cancelled, and the first misuse, which would have failed it.
  const std::vector<Sent>& sent() const { return effects().sends; }
  const std::vector<MessageId>& cancels() const { return effects().cancels; }
  const absl::Status& misuse() const { return effects().misuse; }

 private:
  MessageId NextId() override { return {"test", 0, ++last_id_}; }

  uint64_t last_id_ = 0;
};

// Catches what a handler that takes a Responder<Response> finishes with, on whichever thread.
template <typename Response>
class TestReply {
 public:
  // Call it once.
  Responder<Response> responder() const { return Responder<Response>(internal::Obligation(sink_)); }

  bool finished() const { return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }
  // Waits until the responder is finished or dropped.
  ResultOf<Response> Get() const { return internal::Decode<Response>(result_.get()); }

 private:
  struct Sink final : internal::ReplySink {
    void Finish(internal::RawResult result) override { promise.set_value(std::move(result)); }
    void Drop() override {
      Finish(absl::UnavailableError("the handler dropped the call without finishing it"));
    }

    std::promise<internal::RawResult> promise;
  };

  std::shared_ptr<Sink> sink_ = std::make_shared<Sink>();
  std::shared_future<internal::RawResult> result_ = sink_->promise.get_future().share();
};

}  // namespace waybill::testing
