#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <mutex>

#include "absl/strings/str_cat.h"
#include "broker/config/config.h"
#include "broker/core/telemetry/trace_parent.h"
#include "broker/server/broker.h"
#include "broker/storage/store/memory_store.h"
#include "rpc/wire/limits.h"
#include "tests/support/eventually.h"

namespace waybill::core {
namespace {

using SpanKind = Span::Kind;

const std::string kCallersHeader = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

TEST(TraceParentTest, ReadsWhatTheStandardAllowsAndNothingElse) {
  EXPECT_EQ(TraceParent::Parse(kCallersHeader).value().ToString(), kCallersHeader);
  EXPECT_EQ(TraceParent::Parse("01" + kCallersHeader.substr(2) + "-more").value().ToString(), kCallersHeader);
  for (const std::string& text : {std::string(), kCallersHeader.substr(0, 54), kCallersHeader + "-more",
                                  "ff" + kCallersHeader.substr(2), "00-0AF7" + kCallersHeader.substr(7),
                                  "00-" + std::string(32, '0') + kCallersHeader.substr(35),
                                  kCallersHeader.substr(0, 36) + std::string(16, '0') + "-01"})
    EXPECT_FALSE(TraceParent::Parse(text)) << text;
}

TEST(TelemetryConfigTest, ReadsTheTableAndNamesEachMistake) {
  const config::Config config =
      config::Parse("[telemetry]\notlp = 'http://c:4318/'\nsample = 0.5\nservice_name = 'w-{node}'", "f")
          .value();
  EXPECT_EQ(config.telemetry.url, "http://c:4318/v1/traces");
  EXPECT_EQ(config.telemetry.service_name, "w-local");
  EXPECT_EQ(config.settings.trace_sample, 0.5);
  EXPECT_TRUE(config.settings.makes_spans);
  EXPECT_FALSE(config::Parse("[telemetry]\nsample = 1", "f").value().settings.makes_spans);
  const std::map<std::string, std::string> errors{{"otlp = 'c:4318'", "OTLP/HTTP port"},
                                                  {"otlp = 'http://'", "OTLP/HTTP port"},
                                                  {"otlp = 'http://u:secret@c'", "takes no user"},
                                                  {"sample = 5", "from 0 to 1"},
                                                  {"sample = nan", "from 0 to 1"},
                                                  {"sample = '1%'", "from 0 to 1"},
                                                  {"token_header = 'x-key'", "needs token_file"}};
  for (const auto& [line, error] : errors) {
    const std::string message(config::Parse("[telemetry]\n" + line, "f").status().message());
    EXPECT_THAT(message, ::testing::HasSubstr(error));
    EXPECT_THAT(message, ::testing::Not(::testing::HasSubstr("secret")));
  }
}

class SpansTest : public ::testing::Test {
 protected:
  void Start(double sample, bool makes_spans = true) {
    config::Config config{.listen = {"127.0.0.1:0"}};
    config.settings.makes_spans = makes_spans;
    config.settings.trace_sample = sample;
    const auto keep = [this](std::vector<Span>&& spans) {
      const std::scoped_lock lock(mutex_);
      spans_.insert(spans_.end(), spans.begin(), spans.end());
    };
    broker_ =
        server::Broker::Start(
            config, {.open_store = [] { return std::make_unique<store::MemoryStore>(); }, .on_spans = keep})
            .value();
  }

  Client Connect(const std::string& application) {
    return Client::Connect(application, {.broker = broker_->addresses()[0]}).value();
  }

  // Waits until the broker is idle.
  std::vector<Span> Spans(SpanKind kind, const std::string& destination) {
    EXPECT_TRUE(broker_->AwaitIdle(absl::Seconds(60)));
    const std::scoped_lock lock(mutex_);
    std::vector<Span> found;
    std::ranges::copy_if(spans_, std::back_inserter(found), [&](const Span& span) {
      return span.kind == kind && span.destination == destination;
    });
    return found;
  }

  // Sends each message on to "Second".
  Client ServeFirst() {
    Client first = Connect("First");
    const auto send_on = [](Context& context, const std::string& payload) -> absl::StatusOr<std::string> {
      context.Send("Second", payload);
      return "";
    };
    EXPECT_TRUE(first.OnMessage(send_on).ok());
    return first;
  }

  Headers HeadersOnArrival(const Headers& sent) {
    const Client inbox = Connect("Inbox");
    EXPECT_TRUE(inbox.Send("Inbox", "", {.headers = sent}).ok());
    Received received = inbox.Receive(absl::Seconds(60)).value();
    Headers headers = received.context().headers();
    received.Acknowledge();
    EXPECT_TRUE(inbox.Close().ok());
    return headers;
  }

  std::mutex mutex_;
  std::vector<Span> spans_;
  std::unique_ptr<server::Broker> broker_;
};

TEST_F(SpansTest, WhatAHandlerSendsIsBelowItsAttempt) {
  Start(/*sample=*/0);
  const Client first = ServeFirst();
  ASSERT_TRUE(first.Send("First", "", {.headers = {{"traceparent", kCallersHeader}}}).ok());
  const Span send = Spans(SpanKind::kSend, "First").at(0);
  const Span attempt = Spans(SpanKind::kAttempt, "First").at(0);
  const Span next = Spans(SpanKind::kSend, "Second").at(0);
  EXPECT_EQ(send.parent, 0xb7ad6b7169203331);
  EXPECT_EQ(attempt.parent, send.id);
  EXPECT_EQ(next.parent, attempt.id);
  EXPECT_EQ(next.trace, (TraceId{0x0af7651916cd43dd, 0x8448eb211c80319c}));
}

TEST_F(SpansTest, ASampledTraceIsWholeAndTheRestLeaveNothing) {
  Start(/*sample=*/0.25);
  const Client first = ServeFirst();
  for (int i = 0; i < 400; ++i) ASSERT_TRUE(first.Send("First", "").ok());
  const size_t sampled = Spans(SpanKind::kSend, "First").size();
  // Seven standard deviations.
  EXPECT_NEAR(static_cast<double>(sampled), 100, 60);
  EXPECT_EQ(Spans(SpanKind::kAttempt, "First").size(), sampled);
  EXPECT_EQ(Spans(SpanKind::kSend, "Second").size(), sampled);
}

TEST_F(SpansTest, AMessageThatIsNotTracedKeepsItsHeaders) {
  Start(/*sample=*/1);
  Headers full;
  for (int i = 0; i < wire::kMaxHeaders; ++i) full[absl::StrCat("h", i)] = "";
  for (const Headers& headers :
       {Headers{{"traceparent", kCallersHeader.substr(0, 53) + "00"}}, Headers{{"traceparent", "?"}}, full})
    EXPECT_EQ(HeadersOnArrival(headers), headers);
  EXPECT_TRUE(Spans(SpanKind::kSend, "Inbox").empty());
  EXPECT_TRUE(Spans(SpanKind::kAttempt, "Inbox").empty());
}

TEST_F(SpansTest, WithoutACollectorNothingChanges) {
  Start(/*sample=*/1, /*makes_spans=*/false);
  const Headers headers{{"traceparent", kCallersHeader}};
  EXPECT_EQ(HeadersOnArrival(headers), headers);
  EXPECT_TRUE(HeadersOnArrival({}).empty());
  EXPECT_TRUE(Spans(SpanKind::kSend, "Inbox").empty());
}

TEST_F(SpansTest, EachCopyOfAnEventHasItsOwnAttempt) {
  Start(/*sample=*/1);
  std::vector<Client> subscribers{Connect("A"), Connect("B")};
  for (const Client& subscriber : subscribers) {
    ASSERT_TRUE(subscriber.Subscribe("news").ok());
    ASSERT_TRUE(subscriber.OnMessage([](Context&, const std::string&) { return std::string(); }).ok());
  }
  ASSERT_TRUE(subscribers[0].Publish("news", std::string()).ok());
  const Span send = Spans(SpanKind::kSend, "news").at(0);
  EXPECT_EQ(send.parent, 0);
  EXPECT_EQ(Spans(SpanKind::kAttempt, "A").at(0).parent, send.id);
  EXPECT_EQ(Spans(SpanKind::kAttempt, "B").at(0).parent, send.id);
}

TEST_F(SpansTest, MessagesThatNeverRunSayWhy) {
  Start(/*sample=*/1);
  const Client shop = Connect("Shop");
  EXPECT_FALSE(shop.Request("Nobody", "", {.delivery = Delivery::kDirect}).ok());
  EXPECT_EQ(Spans(SpanKind::kCall, "Nobody").at(0).code, absl::StatusCode::kUnavailable);

  const absl::Status refused = shop.Send("Mail@nowhere", "").status();
  ASSERT_FALSE(refused.ok());
  EXPECT_EQ(Spans(SpanKind::kSend, "Mail@nowhere").at(0).code, refused.code());

  ASSERT_TRUE(shop.Cancel(shop.Send("Later", "", {.delay = absl::Hours(1)}).value()).ok());
  const std::vector<Span> waits = Spans(SpanKind::kWait, "Later");
  ASSERT_EQ(waits.size(), 1);
  EXPECT_EQ(waits[0].detail, "delay");
  EXPECT_EQ(waits[0].code, absl::StatusCode::kCancelled);

  ASSERT_TRUE(shop.Send("Short", "", {.ttl = absl::Milliseconds(1)}).ok());
  ASSERT_TRUE(test_support::Eventually([&] { return !Spans(SpanKind::kDeadLetter, "Short").empty(); }));
  EXPECT_EQ(Spans(SpanKind::kDeadLetter, "Short").at(0).detail, "expired");
}

}  // namespace
}  // namespace waybill::core
