// Calls through a real broker reach their own handlers, however alike their names are.
#include <string>
#include <utility>

#include "a-b.waybill.h"
#include "a_b.waybill.h"
#include "gtest/gtest.h"
#include "names.waybill.h"
#include "no_package.waybill.h"
#include "waybill/testing/test_broker.h"

namespace {

using ::a::std::Text;
using ::waybill::Context;
using Reply = absl::StatusOr<Text>;

Text Signed(const std::string& handler) {
  Text text;
  text.set_text(handler);
  return text;
}

std::string HandlerOf(const Reply& reply) { return reply.ok() ? reply->text() : reply.status().ToString(); }

struct Names final : a::waybill::NamesSkeleton {
  Reply delete_(Context& call, const Text&) override { return Signed(call.method()); }
  Reply co_await_(Context&, const Text&) override { return Signed("co_await"); }
  Reply Thing(Context&, const a::waybill::Thing&) override { return Signed("Thing"); }
  Reply Get(Context&, const Text&) override { return Signed("Get"); }
  Reply post(Context&, const Text&) override { return Signed("post"); }
  Reply Serve(Context&, const Text&) override { return Signed("Serve"); }
  void GetAsync(Context&, const Text&, waybill::Responder<Text> responder) override {
    responder.Finish(Signed("GetAsync"));
  }
};

struct Twin final : a::waybill::TwinSkeleton {
  Reply Get(Context&, const Text&) override { return Signed("Twin"); }
};

struct Dash final : files::DashSkeleton {
  Reply Say(Context&, const Text&) override { return Signed("Dash"); }
};

struct Underscore final : files::UnderscoreSkeleton {
  Reply Say(Context& call, const files::Old&) override { return Signed("Underscore " + call.key()); }
};

struct Borrower final : BorrowerSkeleton {
  Reply Say(Context&, const Text&) override { return Signed("Borrower"); }
};

class DispatchTest : public ::testing::Test {
 protected:
  void SetUp() override {
    host_.Add(names_).Add(twin_).Add(nothing_).Add(dash_).Add(underscore_).Add(borrower_);
    ASSERT_EQ(host_.Start(), absl::OkStatus());
  }

  waybill::testing::TestBroker broker_;
  Names names_;
  Twin twin_;
  a::waybill::NothingSkeleton nothing_;
  Dash dash_;
  Underscore underscore_;
  Borrower borrower_;
  waybill::ServiceApplication host_{"Host", broker_.client_options()};
  waybill::Client client_ = broker_.Connect("Caller");
  a::waybill::NamesProxy proxy_{client_, "Host"};
};

TEST_F(DispatchTest, AwkwardNamesReachTheirOwnHandlers) {
  EXPECT_EQ(HandlerOf(proxy_.delete_({})), "a.waybill.Names/delete");
  EXPECT_EQ(HandlerOf(proxy_.co_await_({})), "co_await");
  EXPECT_EQ(HandlerOf(proxy_.Thing({})), "Thing");
  EXPECT_EQ(HandlerOf(proxy_.Get({})), "Get");
  EXPECT_EQ(HandlerOf(proxy_.GetAsync({})), "GetAsync");
  EXPECT_EQ(HandlerOf(proxy_.post({})), "post");
  EXPECT_EQ(HandlerOf(proxy_.Serve({})), "Serve");
}

TEST_F(DispatchTest, OneMethodNameInSeveralServicesReachesEachService) {
  files::Old old;
  old.set_class_("key-7");
  EXPECT_EQ(HandlerOf(a::waybill::TwinProxy(client_, "Host").Get({})), "Twin");
  EXPECT_EQ(HandlerOf(files::DashProxy(client_, "Host").Say({})), "Dash");
  EXPECT_EQ(HandlerOf(files::UnderscoreProxy(client_, "Host").Say(old)), "Underscore key-7");
  EXPECT_EQ(HandlerOf(BorrowerProxy(client_, "Host").Say({})), "Borrower");
}

TEST_F(DispatchTest, PostedAndAsyncCallsReachTheSameHandlers) {
  EXPECT_EQ(HandlerOf(proxy_.async().Get({}).Result()), "Get");
  const absl::StatusOr<waybill::MessageId> id = proxy_.post().post({});
  ASSERT_EQ(id.status(), absl::OkStatus());
  EXPECT_EQ(HandlerOf(client_.Attach<Text>(*id).Result()), "post");
}

TEST_F(DispatchTest, MethodLeftOutAnswersUnimplemented) {
  EXPECT_EQ(proxy_.Names({}).status().code(), absl::StatusCode::kUnimplemented);
}

}  // namespace
