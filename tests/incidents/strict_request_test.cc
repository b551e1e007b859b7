// No node may ignore a filter.

#include <functional>

#include "google/protobuf/unknown_field_set.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/status.h"
#include "tests/atomic/fixture.h"
#include "tests/client/matchers.h"

namespace waybill::atomic_test {
namespace {

// Release 0.1 knows no kind of request with a higher number, and refuses a request without a kind.
constexpr int kLastKindOfRelease01 = 24;

TEST(StrictRequestTest, EveryConditionThatRelease01LacksMakesARequestThatItRefuses) {
  const std::vector<std::function<void(admin::Request&)>> filters{
      [](auto& request) { request.mutable_retry_dead()->set_reason(admin::MessageReport::EXPIRED); },
      [](auto& request) { request.mutable_drop_dead()->set_error("down"); },
      [](auto& request) { request.mutable_drop_dead()->set_method("Do"); },
      [](auto& request) { request.mutable_drop_dead()->add_ids(); },
      [](auto& request) { request.mutable_drop_dead()->set_since_ms(1); },
      [](auto& request) { request.mutable_drop_dead()->set_until_ms(1); },
      [](auto& request) { request.mutable_list_dead()->set_group("g"); },
      [](auto& request) { request.mutable_peek()->mutable_id(); },
      [](auto& request) { request.mutable_purge()->set_method("Do"); },
      [](auto& request) { request.mutable_find()->set_correlation_id("c"); },
      [](auto& request) { request.mutable_list_states()->set_phase("FIRST"); },
      [](auto& request) { request.mutable_drop_state()->set_key_prefix("k"); }};
  for (const auto& add_filter : filters) {
    admin::Request request;
    request.set_node("old");
    add_filter(request);
    wire::MakeStrictIfFiltered(request);
    EXPECT_GT(request.kind_case(), kLastKindOfRelease01) << request.DebugString();
    EXPECT_EQ(request.node(), "old");
  }
  admin::Request plain;
  plain.mutable_retry_dead()->mutable_id()->set_number(1);
  wire::MakeStrictIfFiltered(plain);
  EXPECT_TRUE(plain.has_retry_dead());
}

TEST(StrictRequestTest, AChangeRefusesAConditionThatItWouldIgnore) {
  std::vector<admin::Request> requests(4);
  requests[0].mutable_purge()->mutable_id()->set_number(1);
  requests[1].mutable_purge()->set_delayed(true);
  requests[2].mutable_retry_dead()->set_delayed(true);
  requests[3].mutable_drop_dead()->set_delayed(true);
  for (const admin::Request& request : requests)
    EXPECT_TRUE(absl::IsInvalidArgument(wire::CheckConditions(request))) << request.DebugString();
}

TEST(PartialChangeTest, AnErrorAfterAChangeCountsItAndMayHaveRun) {
  const absl::Status refusal = wire::With(absl::UnavailableError("no link"), wire::DID_NOT_RUN);
  EXPECT_FALSE(MayHaveRun(wire::AfterPartialChange(refusal, 0)));
  const absl::Status late = wire::AfterPartialChange(refusal, 16);
  EXPECT_TRUE(MayHaveRun(late));
  EXPECT_TRUE(absl::IsUnavailable(late));
  EXPECT_EQ(std::string(late.message()), "no link; 16 had been changed before this error");
}

using StrictChainTest = ChainTest;

TEST_F(StrictChainTest, ANodeRefusesAConditionThatItDoesNotKnowOrThatDoesNotApply) {
  story::Must(far_.Connect("Caller").Send("Desk", "waits"));
  const Admin admin(edge_.Connect("admin"));
  admin::Request request;
  request.set_node("far");
  request.mutable_status();
  ASSERT_TRUE(Eventually([&] { return admin.Ask(request).ok(); }));

  request.mutable_purge()->set_application("Desk");
  request.mutable_purge()->set_method("Do");
  EXPECT_THAT(admin.AskAll(request), story::Fails(story::kInvalidArgument, "does not apply"));
  admin::Selection& newer = *request.mutable_strict()->mutable_purge();
  newer.set_application("Desk");
  newer.GetReflection()->MutableUnknownFields(&newer)->AddVarint(999, 1);
  EXPECT_THAT(admin.AskAll(request), story::Fails(story::kUnimplemented, "does not know all"));
  EXPECT_THAT(far_.inspector().Waiting("Desk"), ElementsAre("waits"));
}

}  // namespace
}  // namespace waybill::atomic_test
