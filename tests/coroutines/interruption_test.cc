// What an instance does with deliveries whose messages a workflow has cancelled.
#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "rpc/host/delivery_queue.h"
#include "rpc/host/invocation.h"

namespace waybill::internal {
namespace {

struct IdleFlusher final : Flusher {
  void Schedule() override {}
  void FlushNow() override {}
  void Defer() override {}
  void FlushDeferred() override {}
};

TEST(InterruptionTest, ARunningHandlerIsToldAndABufferedOneNeverStarts) {
  const auto queue = std::make_shared<DeliveryQueue>(ClientOptions(), std::make_shared<IdleFlusher>());
  wire::Frame deliveries;
  wire::Frame interruptions;
  for (const uint64_t token : {1, 2}) {
    deliveries.add_deliveries()->set_token(token);
    deliveries.mutable_deliveries()->rbegin()->add_messages();
    interruptions.add_interruptions(token);
  }
  queue->OnFrame(deliveries);
  const std::shared_ptr<Invocation> running = queue->Next(absl::ZeroDuration()).value();
  queue->OnFrame(interruptions);
  EXPECT_TRUE(running->cancelled());
  EXPECT_FALSE(queue->Next(absl::ZeroDuration()).ok());

  running->Finish(std::string());
  wire::Frame sent;
  size_t bytes = 0;
  queue->Fill(sent, bytes);
  ASSERT_EQ(sent.outcomes_size(), 2);
  EXPECT_EQ(sent.outcomes(0).token(), 2);
  EXPECT_EQ(sent.outcomes(0).error().progress(), wire::DID_NOT_RUN);
  EXPECT_EQ(sent.outcomes(1).verdict(), wire::Outcome::DONE);
}

}  // namespace
}  // namespace waybill::internal
