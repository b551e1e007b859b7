// What of a request's trace context is passed on, and how an error is made to fit into trailers.
#include "absl/strings/str_cat.h"
#include "broker/gateways/common/trace_context.h"
#include "broker/gateways/grpc/details.pb.h"
#include "broker/gateways/grpc/error_response.h"
#include "tests/grpc/fixture.h"
#include "view/text.h"

namespace waybill::grpc_test {
namespace {

using gateway::TraceContextIn;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::IsEmpty;
using ::testing::Pair;
using ::testing::UnorderedElementsAre;
using TraceContextTest = PlainTest;
using LongErrorTest = PlainTest;

const std::string kTraceId = "0123456789abcdef0123456789abcdef";
const std::string kIds = kTraceId + "-0123456789abcdef";
const std::string kParent = "00-" + kIds + "-01";

TEST(TraceContextRulesTest, AnInvalidParentIsDroppedWithItsState) {
  for (const std::string& parent :
       std::vector<std::string>{"", "nonsense", "00-ab-cd-01", "ff-" + kIds + "-01", "0G-" + kIds + "-01",
                                kParent + "-more", kParent + "-", "01-" + kIds + "-01x", "00-" + kIds + "-0A",
                                "00-" + kIds, "00-" + kTraceId + "-0000000000000000-01",
                                "00-" + std::string(32, '0') + "-0123456789abcdef-01"}) {
    EXPECT_THAT(TraceContextIn({{"traceparent", parent}, {"tracestate", "a=1"}}), IsEmpty()) << parent;
  }
  EXPECT_THAT(TraceContextIn({{"traceparent", kParent}, {"traceparent", kParent}}), IsEmpty());
  EXPECT_THAT(TraceContextIn({{"tracestate", "a=1"}}), IsEmpty());
}

TEST(TraceContextRulesTest, ALaterVersionMayHaveMoreFields) {
  const std::string parent = "cc-" + kIds + "-01-what-comes-later";
  EXPECT_THAT(TraceContextIn({{"traceparent", " " + parent + "\t"}}),
              ElementsAre(Pair("traceparent", parent)));
}

TEST(TraceContextRulesTest, AnInvalidStateIsDroppedAlone) {
  const auto passed_on = [](const std::string& state) {
    Headers context = TraceContextIn({{"traceparent", kParent}, {"tracestate", state}});
    EXPECT_EQ(context["traceparent"], kParent);
    return context["tracestate"];
  };
  std::string longest = "k0=v";
  for (int i = 1; i < 32; ++i) absl::StrAppend(&longest, ",k", i, "=v");
  EXPECT_EQ(passed_on(longest), longest);
  EXPECT_EQ(passed_on("a= 1 ,, \t7@b_*/-=x,a=2"), "a= 1,7@b_*/-=x");
  for (const std::string& state :
       std::vector<std::string>{"a", "a=", "=1", "ok=1,A=1", "@a=1", "a =1", "a=1=2", "a=ü",
                                "a=" + std::string(257, 'v'), longest + ",more=v"}) {
    EXPECT_EQ(passed_on(state), "") << state;
  }
}

TEST_F(TraceContextTest, OnlyAValidOneReachesTheHandler) {
  const ParcelsInstance instance(options());
  const auto headers_for = [&](const std::string& parent) {
    return SeenIn(client_.Call(kAsk, "",
                               {{"traceparent", parent}, {"tracestate", "a=1"}, {"tracestate", "b=2"}}))
        .headers();
  };
  EXPECT_THAT(headers_for(kParent),
              UnorderedElementsAre(Pair("traceparent", kParent), Pair("tracestate", "a=1,b=2")));
  EXPECT_THAT(headers_for("nonsense"), IsEmpty());
}

// The client has gRPC's default limit on metadata, as Python's has.
TEST_F(LongErrorTest, KeepsItsCodeAndTheStartOfItsText) {
  const ParcelsInstance instance(options());
  for (const char* character : {"x", "%", "\n", "ü", "€", "😀"}) {
    std::string text;
    while (text.size() < 4000) text += character;
    const Answer answer = client_.Call(kAsk, NoteOf("fail:" + text));
    EXPECT_THAT(answer, Fails(StatusCode::kOutOfRange, "ran", text.substr(0, 1200)));
    EXPECT_THAT(answer.message, EndsWith(std::string(character) + " [truncated]"));
    EXPECT_TRUE(view::IsUtf8(answer.message));
    plain_grpc::DetailedStatus status;
    ASSERT_TRUE(status.ParseFromString(answer.details));
    EXPECT_EQ(status.message(), answer.message);
    EXPECT_EQ(status.details_size(), 1);
  }
}

TEST(ErrorResponseTest, WhatFitsIsUnchanged) {
  const std::string text(4096, 'x');
  EXPECT_EQ(plain_grpc::ErrorResponse(absl::AbortedError(text)).message, text);
  EXPECT_EQ(plain_grpc::ErrorResponse(absl::AbortedError("für \xC3")).message, "für \\xc3");
}

TEST(ErrorResponseTest, LeavesOutDetailsAndTrailersThatDoNotFit) {
  absl::Status error = absl::AbortedError("no");
  error.SetPayload("a/Large", absl::Cord(absl::string_view(std::string(7000, 'x'))));
  error.SetPayload("b/Small", absl::Cord("x"));
  const auto response = plain_grpc::ErrorResponse(error, {{"large", std::string(8000, 'x')}, {"small", "x"}});
  EXPECT_EQ(response.message, "no [truncated]");
  EXPECT_THAT(response.trailers, ElementsAre(Pair("small", "x"), Pair("waybill-progress", "may-have-run")));
  plain_grpc::DetailedStatus status;
  ASSERT_TRUE(status.ParseFromString(response.details));
  ASSERT_EQ(status.details_size(), 1);
  EXPECT_EQ(status.details(0).type_url(), "b/Small");
}

}  // namespace
}  // namespace waybill::grpc_test
