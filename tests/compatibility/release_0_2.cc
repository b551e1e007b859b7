// A user's program, written against all that release 0.2 has added to the public API. Every later release
// must build and run it as it is.
#include <atomic>
#include <coroutine>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <iostream>
#include <source_location>
#include <string>
#include <type_traits>
#include <variant>
#include <vector>

#include "google/protobuf/util/json_util.h"
#include "release_0_2.waybill_mock.h"
#include "tests/compatibility/release_0_2_services.h"
#include "waybill/admin.h"
#include "waybill/fake_stream.h"
#include "waybill/schedules.h"
#include "waybill/schema_check.h"
#include "waybill/service_application.h"
#include "waybill/testing/replay.h"
#include "waybill/testing/test_broker.h"
#include "waybill/testing/test_context.h"
#include "waybill/testing/test_stream.h"
#include "waybill/wire_id.h"

namespace mill {
namespace {

namespace admin = waybill::admin;
namespace wire = waybill::wire;
using waybill::Context;
using waybill::Delivery;
using waybill::Priority;
using waybill::testing::TestBroker;

constexpr absl::Duration kMinute = absl::Minutes(1);

static_assert(std::is_same_v<decltype(MillMethods::kEcho),
                             const waybill::StreamMethod<Job, Job, waybill::Streaming::kTwoWay>>);
static_assert(std::is_same_v<decltype(BakeryMethods::kApprove), const waybill::SignalMethod<Job>>);
static_assert(Priority::kLow < Priority::kNormal && Priority::kHigh < Priority::kUrgent);

void Check(bool holds, std::source_location place = std::source_location::current()) {
  if (holds) return;
  std::cerr << "line " << place.line() << " does not hold\n";
  std::abort();
}

template <typename T>
T Present(const std::optional<T>& value, std::source_location place = std::source_location::current()) {
  Check(value.has_value(), place);
  return value.value_or(T());
}

Job StateOf(const waybill::Client& client, const std::string& name) {
  return MillProxy(client, "Mill").Grind(JobOf(name)).value();
}

// A coroutine of the user's own.
struct Detached {
  struct promise_type {  // NOLINT(readability-identifier-naming)
    Detached get_return_object() const { return {}; }
    std::suspend_never initial_suspend() const noexcept { return {}; }
    std::suspend_never final_suspend() const noexcept { return {}; }
    void return_void() const {}
    void unhandled_exception() const { std::abort(); }
  };
};

Detached AwaitCount(waybill::Call<Job> call, std::promise<int> count) {
  const absl::StatusOr<Job> reply = co_await call;
  count.set_value(reply->count());
}

void UseFlowControl(TestBroker& broker, const waybill::Client& client) {
  std::atomic<int> throttled = 0;
  std::promise<std::string> seen;
  const waybill::Client inbox = broker.Connect("Inbox", {.run_inline = true, .grpc_only = true});
  const auto handler = [&](Context& context, const std::string& payload) -> absl::StatusOr<std::string> {
    if (throttled++ == 0) return waybill::Throttled(absl::UnavailableError("slow down"), kMinute);
    Check(context.priority() == Priority::kUrgent && !context.scheduled_at().has_value());
    seen.set_value(context.tenant() + payload);
    return "";
  };
  Check(inbox.OnMessage(handler).ok());
  for (const char* payload : {" first", " last"}) {
    const waybill::CallOptions options{.key = "k",
                                       .priority = Priority::kUrgent,
                                       .tenant = "acme",
                                       .tenant_weight = 2,
                                       .debounce = kMinute,
                                       .debounce_max = 2 * kMinute};
    Check(client.Send("Inbox", payload, options).ok());
  }
  broker.Advance(5 * kMinute);
  Check(throttled == 2 && seen.get_future().get() == "acme last");

  std::promise<int> count;
  std::future<int> awaited = count.get_future();
  AwaitCount(MillProxy(client, "Mill").async().Grind(JobOf("awaited", 4)), std::move(count));
  Check(awaited.get() == 4);
}

void UseStreams(const waybill::Client& client) {
  const MillProxy proxy(client, "Mill");
  const waybill::ReplyStream<Job> direct = proxy.List(JobOf("a", 2), {.delivery = Delivery::kDirect});
  Check(Present(direct.Read()).count() == 1 && direct.position() == 1 && direct.Finish().ok());

  const waybill::MessageId id = proxy.post().List(JobOf("a", 3)).value();
  const waybill::ReplyStream<Job> first = client.AttachStream<Job>(id);
  Check(Present(first.Read()).count() == 1 && Present(first.Read()).count() == 2);
  const waybill::ReplyStream<Job> rest = client.AttachStream<Job>(id, /*after=*/2, kMinute);
  Check(Present(rest.Read()).count() == 3 && !rest.Read() && rest.Finish().ok() && rest.id() == id);
  const waybill::Call<std::string> raw = client.Start("Mill", {.method = MillMethods::kList.name,
                                                               .payload = JobOf("a", 1).SerializeAsString(),
                                                               .wants_result = true,
                                                               .stores_replies = true});
  Check(Present(client.AttachStream<Job>(raw.Accepted().value()).Read()).count() == 1);

  const waybill::RequestStream<Job, Job> sum = proxy.Sum();
  Check(sum.Write(JobOf("", 1)).ok() && sum.Write(JobOf("", 2)).ok() && sum.Finish()->count() == 3);

  const waybill::TwoWayStream<Job, Job> echo = waybill::Channel(client, "Mill").Open(MillMethods::kEcho);
  Check(echo.AwaitHeaders().at("first") == "1" && echo.Write(JobOf("a")).ok());
  echo.CloseWrites();
  Check(Present(echo.Read()).name() == "a" && echo.Finish().ok() && echo.trailers().at("last") == "2");
  const waybill::TwoWayStream<Job, Job> cancelled = proxy.Echo({.timeout = kMinute});
  cancelled.Cancel();
  Check(absl::IsCancelled(cancelled.Finish()));
}

void UseAWatcher(TestBroker& broker, const waybill::Client& client) {
  const waybill::Watcher watcher = client.Watch("news.*").value();
  Check(client.Publish("news.today", JobOf("a"), {.key = "k", .headers = {{"a", "b"}}, .correlation_id = "w"})
            .ok());
  const waybill::Watched watched = watcher.Next(kMinute).value();
  const auto& event = std::get<waybill::WatchedEvent>(watched);
  Check(!event.id.empty() && event.topic == "news.today" && event.type == "mill.Job" &&
        !event.payload.empty());
  Check(event.omitted_bytes == 0 && event.publisher.application() == "Visitor" && event.key == "k");
  Check(event.correlation_id == "w" && event.headers.at("a") == "b" && event.accepted_at == broker.now());
  Check(waybill::Watched(waybill::WatchGap{.node = "a", .missed = 1, .why = "b"}).index() == 1);
  watcher.Stop();
  Check(absl::IsCancelled(watcher.Next().status()));
}

void ReplayAJournal(const wire::ExportedRun& run) {
  std::string line;
  Check(google::protobuf::util::MessageToJsonString(run, &line).ok());
  std::string folder = std::filesystem::temp_directory_path() / "release_0_2.XXXXXX";
  Check(mkdtemp(folder.data()) != nullptr);
  std::ofstream(folder + "/journals.jsonl") << line << "\n";
  Check(waybill::testing::ReplayJournals(Bakery("replay"), folder + "/journals.jsonl").value() == 1);
  std::filesystem::remove_all(folder);
}

void UseWorkflows(TestBroker& broker, const waybill::Client& client) {
  Bakery bakery("now");
  waybill::ServiceApplication application("Bakery", broker.client_options({.workflow_cache_bytes = 0}));
  Check(application.Add(bakery).Start().ok());
  const BakeryProxy proxy(client, "Bakery");
  Check(client.Subscribe("tours.*").ok());

  const waybill::Call<Job> tour = proxy.async().Tour(JobOf("tour"), {.correlation_id = "c"});
  const waybill::Call<Job> approved = proxy.async().Bake(JobOf("approved", 5, "signal"));
  const waybill::MessageId cancelled = proxy.post().Bake(JobOf("cancelled", 1, "signal")).value();
  Check(tour.Accepted().ok() && approved.Accepted().ok());
  broker.Advance(3 * kMinute);
  Check(tour.Result()->count() == 3 && StateOf(client, "first").note() == "toured");

  waybill::Received ended = client.Receive(kMinute).value();
  Check(ended.context().topic() == "tours.ended");
  ended.Acknowledge();

  const waybill::Admin manager = broker.admin();
  const waybill::Correlated related = manager.FindCorrelated("c", /*limit=*/100).value();
  Check(related.reports.size() > 1 && related.unreachable.empty() && !related.more);
  wire::RunSelection selection;
  selection.set_application("Bakery");
  selection.add_states(wire::RunReport::RUNNING);
  Check(manager.ListRuns(selection, "test")->size() == 2);
  selection.set_key("approved");
  Check(manager.GetRun(selection)->status() == "baked");
  ReplayAJournal(manager.GetJournal(selection).value());
  Check(proxy.Approve(JobOf("approved")).ok() && approved.Result()->note() == "now");

  wire::RunChange change;
  change.set_application("Bakery");
  change.set_action(wire::RunChange::CANCEL);
  change.add_runs()->set_key("cancelled");
  Check(manager.ChangeRuns(change)->affected() == 1);
  Check(absl::IsCancelled(client.Attach<Job>(cancelled).Result().status()));
  broker.Settle();
  Check(StateOf(client, "cancelled").note() == "undone");
}

void UseSchedules(TestBroker& broker, const waybill::Client& client) {
  const waybill::Schedules schedules(client, "test");
  const waybill::ScheduleOptions hourly{.cron = "0 * * * *",
                                        .zone = "UTC",
                                        .every = absl::ZeroDuration(),
                                        .overlap = admin::ScheduleSettings::QUEUE,
                                        .catch_up = admin::ScheduleSettings::ALL,
                                        .key = "",
                                        .from = "Clock",
                                        .overlap_limit = absl::ZeroDuration(),
                                        .tenant = "acme",
                                        .headers = {{"a", "b"}}};
  Check(schedules.Add("typed", "Mill", MillMethods::kNote, JobOf("hours", 0, "+"), hourly).ok());
  Check(schedules.Add("raw", "Ticks", "tick", {.every = absl::Hours(1)}).ok() && schedules.Pause("raw").ok());
  Check(schedules.Next("typed", 2, absl::UnixEpoch())->at(1) == absl::UnixEpoch() + absl::Hours(2));
  broker.Advance(absl::Hours(2));
  Check(StateOf(client, "hours").note() == "++" && schedules.Get("raw")->paused());
  Check(schedules.Resume("raw").ok() && schedules.Run("raw", /*force=*/true).ok());
  const waybill::Client ticks = broker.Connect("Ticks");
  waybill::Received tick = ticks.Receive(kMinute).value();
  Check(tick.context().scheduled_at().has_value() && tick.context().now() == broker.now());
  tick.Acknowledge();
  Check(schedules.Remove("raw").ok() && schedules.Remove("typed").ok() && schedules.List()->size() == 1);
}

void UseDeadLetters(TestBroker& broker, const waybill::Client& client) {
  const waybill::Admin manager = broker.admin();
  const waybill::MessageId id = MillProxy(client, "Mill").post().Note(JobOf("edited", 0, "wrong")).value();
  Check(MillProxy(client, "Mill").Note(JobOf("dropped", 0, "wrong")).ok());
  broker.Settle();
  admin::Selection selection;
  selection.set_application("Mill");
  const admin::DeadLetterGroup group = manager.SummarizeDeadLetters(selection, "test")->at(0);
  Check(group.count() == 2);
  const admin::Response edited =
      manager.EditDeadLetter(manager.GetDeadLetter(id, "Mill").value(), JobOf("edited", 0, "right")).value();
  Check(manager.EditDeadLetter(edited.messages(0), JobOf("edited", 0, "right").SerializeAsString())
            ->affected() == 0);
  *selection.mutable_id() = waybill::ToWire(id);
  Check(manager.RetryDeadLetters(selection).value() == 1);
  broker.Settle();
  Check(StateOf(client, "edited").note() == "right");
  Check(manager.DropDeadLetters(waybill::SelectionOf(group)).value() == 1);
}

void UseSagasSchemasAndPartitions(TestBroker& broker, const waybill::Client& client) {
  const waybill::Admin manager = broker.admin();
  Cases cases;
  waybill::ServiceApplication application("Cases", broker.client_options());
  Check(application.Add(cases).Start().ok() && CaseProxy(client, "Cases").Open(JobOf("case", 1)).ok());
  broker.Settle();
  Check(manager.SagasIn("Cases", "WAITING").value() == std::vector<std::string>{"case"});
  admin::SagaChange change;
  change.set_application("Cases");
  change.set_action(admin::SagaChange::COMPENSATE);
  change.add_sagas()->set_key("case");
  Check(manager.ChangeSagas(change)->affected() == 1);
  broker.Settle();
  Check(StateOf(client, "case").note() == "undone");

  const waybill::SchemaReport report =
      waybill::CheckSchema(manager, "Mill", waybill::SchemaOfFiles({Job::descriptor()->file()})).value();
  Check(report.compatible() && report.reasons.empty() && report.notes.empty() && report.unreachable.empty());

  Check(manager.ListPartitions("Parts")->partitions_size() == 2);
  Check(manager.MovePartition("Parts", 1, "test")->partitions(1).owner() == "test");
  Check(manager.BalancePartitions("Parts")->partitions(0).moving_to().empty());
}

void UseTheTestingToolsOfStreams() {
  waybill::testing::TestContext context(
      {.now = absl::UnixEpoch(), .priority = Priority::kLow, .tenant = "acme"});
  Check(context.now() == absl::UnixEpoch() && context.priority() == Priority::kLow &&
        context.tenant() == "acme");
  Job job = JobOf("a", 3);
  job.set_customer("other");
  context.Send("Mill", MillMethods::kNote, job);
  const Context::Sent& sent = context.sent().at(0);
  Check(sent.options.tenant == MillMethods::kNote.tenant_of(job) && !sent.undoable &&
        !sent.undoes.has_value());
  Check(waybill::Step("id", 2).attempt() == 2 && waybill::Step("id", 1, [] { return true; }).cancelled());

  waybill::testing::TestStream<Job, Job> echoed({job});
  Check(Mill().Echo(context, echoed.reader(), echoed.writer()).ok() && echoed.replies().size() == 1);
  Check(echoed.headers().contains("first") && echoed.trailers().contains("last"));
  waybill::testing::TestStream<Job, Job> listed;
  listed.SetStoredReplies(1);
  listed.CancelAfter(1);
  Check(absl::IsCancelled(Mill().List(context, job, listed.writer())) && listed.replies().at(0).count() == 2);

  const waybill::FakeStream<Job, Job> fake({job}, absl::OkStatus());
  fake.SetMetadata({{"first", "1"}}, {});
  const MockMillProxy mock;
  EXPECT_CALL(mock, List).WillOnce(testing::Return(fake.AsReplyStream()));
  Check(static_cast<const MillProxy&>(mock).List(job).AwaitHeaders().contains("first"));
  const waybill::FakeStream<Job, Job> summed({job});
  const waybill::RequestStream<Job, Job> sum = summed.AsRequestStream();
  Check(sum.Write(job).ok() && sum.Finish()->count() == 3 && summed.requests().size() == 1 &&
        summed.writes_closed());
  const waybill::FakeStream<Job, Job> left({job});
  left.AsTwoWayStream().Cancel();
  Check(left.cancelled());
}

waybill::testing::TestBrokerOptions BrokerOptions() {
  waybill::testing::TestBrokerOptions options;
  for (const char* name : {"Bakery", "Cases", "Inbox", "Mill", "Ticks", "Visitor", "Parts"})
    options.applications.emplace_back().set_name(name);
  options.applications.back().set_partitions(2);
  options.applications.back().add_nodes("test");
  admin::ScheduleSettings& schedule = options.schedules.emplace_back();
  schedule.set_name("yearly");
  schedule.set_cron("@yearly");
  schedule.set_to("Ticks");
  return options;
}

}  // namespace
}  // namespace mill

int main() {
  waybill::testing::TestBroker broker(mill::BrokerOptions());
  mill::Mill grinder;
  waybill::ServiceApplication application(
      "Mill",
      broker.client_options({.on_warning = [](const std::string& warning) { std::cerr << warning << "\n"; },
                             .max_streams = 8}));
  mill::Check(application.Add(grinder).Start().ok());
  const waybill::Client client = broker.Connect("Visitor");
  mill::UseFlowControl(broker, client);
  mill::UseStreams(client);
  mill::UseAWatcher(broker, client);
  mill::UseWorkflows(broker, client);
  mill::UseSchedules(broker, client);
  mill::UseDeadLetters(broker, client);
  mill::UseSagasSchemasAndPartitions(broker, client);
  mill::UseTheTestingToolsOfStreams();
}
