#include "tests/torture/workloads.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "tests/grpc/plain_client.h"
#include "tests/torture/backup_workload.h"
#include "tests/torture/driver.h"
#include "tests/torture/feature_workloads.h"

namespace torture {
namespace {

using waybill::Address;
using waybill::Delivery;
using waybill::MessageId;

constexpr absl::Duration kBackupPause = absl::Seconds(10);

// Close takes the same path with the same key, and so comes after all that was accepted.
size_t InOrder(const Driver& driver, const Address& to, const std::string& page) {
  const Numbers accepted = driver.SendBurst(to, LedgerMethods::kAdd, page);
  return ExpectSame(driver.Request(to, LedgerMethods::kClose, page), accepted);
}

size_t Events(const Driver& driver, const std::string& page) {
  const Numbers accepted = driver.SendBurst("Ledger@c", LedgerMethods::kAnnounce, page);
  ExpectSame(driver.Request("Ledger@c", LedgerMethods::kClose, page), accepted);
  return ExpectSame(driver.CloseWhenComplete("Audit", page, accepted.size()), accepted);
}

size_t Sagas(const Driver& driver, const std::string& page) {
  constexpr int kSagas = 20;
  for (int number = 0; number < kSagas; ++number)
    driver.Send("Sagas@b", EchoSagaMethods::kBegin, EntryOf(page, number),
                {.key = absl::StrCat(page, "/", number)});
  Numbers found = driver.CloseWhenComplete("Audit", page, kSagas);
  std::ranges::sort(found);
  return ExpectSame(found, UpTo(kSagas));
}

size_t IdempotencyKeys(const Driver& driver, const std::string& page) {
  const auto send = [&] {
    return driver.Send("Ledger@c", LedgerMethods::kEcho, EntryOf(page, 7), {.idempotency_key = page});
  };
  const MessageId id = send();
  const absl::StatusOr<Entry> echo = driver.client().Attach<Entry>(id).Result(kStuckAfter);
  Require(echo.ok() && echo->number() == 7, "a kept result is wrong: " + echo.status().ToString());
  Require(send() == id, "a repeat has got a new id");
  return 2;
}

size_t Delays(const Driver& driver, const std::string& page) {
  const MessageId never =
      driver.Send("Audit", LedgerMethods::kAdd, EntryOf(page, 1), {.delay = absl::Hours(24)});
  driver.Send("Audit", LedgerMethods::kAdd, EntryOf(page, 2), {.at = absl::Now() + absl::Milliseconds(200)});
  RetryUntilOk("a cancel", [&] {
    // The answer to an attempt that succeeded may have been lost.
    const absl::Status cancelled = driver.client().Cancel(never);
    return absl::IsFailedPrecondition(cancelled) || absl::IsNotFound(cancelled) ? absl::OkStatus()
                                                                                : cancelled;
  });
  return ExpectSame(driver.CloseWhenComplete("Audit", page, 1), {2}) + 1;
}

size_t DeadLetters(const Driver& driver, const std::string& page) {
  const MessageId id = driver.Send("Ledger@c", LedgerMethods::kRefuse, EntryOf(page));
  ExpectSame(driver.Request("Ledger@c", LedgerMethods::kClose, page), {});
  Require(driver.DeadLetterReason("c", id) == admin::MessageReport::FAILED_FINALLY,
          "a failed call is no dead letter");
  driver.DropDeadLetter("c", id);
  return 1;
}

// A final error is a dead letter on the caller's node until its result is fetched.
size_t UnseenFailures(const Driver& driver, const std::string& page) {
  const MessageId id = driver.Send("Ledger@c", LedgerMethods::kRefuseEcho, EntryOf(page));
  const auto await_reason = [&](const std::string& what, std::optional<admin::MessageReport::Reason> reason) {
    RetryUntilOk(what, [&] { return OkIf(driver.DeadLetterReason("a", id) == reason); });
  };
  await_reason("a failure that is not listed as unseen", admin::MessageReport::UNSEEN);
  const absl::Status result = driver.client().Attach<Entry>(id).Result(kStuckAfter).status();
  Require(absl::IsInvalidArgument(result), "a failed call has the result " + result.ToString());
  await_reason("a fetched failure that is still listed", std::nullopt);
  return 1;
}

// An OK must show on the page, and an error only if it admits that the call may have run.
size_t Direct(const Driver& driver, const std::string& page) {
  constexpr int kCalls = 20;
  constexpr absl::Duration kDeadline = absl::Seconds(1);
  std::set<int> certain;
  std::set<int> possible;
  for (int number = 0; number < kCalls; ++number) {
    const absl::Status status = waybill::Channel(driver.client(), "Ledger@c")
                                    .Call(LedgerMethods::kAdd, EntryOf(page, number),
                                          {.delivery = Delivery::kDirect, .timeout = kDeadline});
    if (status.ok()) certain.insert(number);
    if (status.ok() || waybill::ProgressOf(status) == waybill::Progress::kMayHaveRun) possible.insert(number);
    if (!status.ok()) absl::SleepFor(absl::Milliseconds(100));
  }
  Numbers found = driver.Request("Ledger@c", LedgerMethods::kClose, page);
  std::ranges::sort(found);
  Require(std::ranges::includes(found, certain) && std::ranges::includes(possible, found),
          absl::StrCat("direct calls have left ", absl::StrJoin(found, " "), " with OKs for ",
                       absl::StrJoin(certain, " "), " and unknown outcomes or OKs for ",
                       absl::StrJoin(possible, " ")));
  return kCalls;
}

// They may be lost, but neither doubled nor swapped.
size_t Transient(const Driver& driver, const std::string& page) {
  const waybill::Channel audit(driver.client(), "Audit", {.delivery = Delivery::kTransient});
  for (const int number : UpTo(100)) audit.Start(LedgerMethods::kAdd, EntryOf(page, number));
  absl::StatusOr<Page> closed;
  RetryUntilOk("a transient call", [&] {
    return (closed = audit.Call(LedgerMethods::kClose, EntryOf(page), {.timeout = absl::Seconds(10)}))
        .status();
  });
  Require(std::ranges::adjacent_find(closed->numbers(), std::greater_equal()) == closed->numbers().end(),
          "transient calls have left " + absl::StrJoin(closed->numbers(), " "));
  return closed->numbers_size();
}

// For one attempt, since a plain client never notices that its connection has gone silent.
waybill::grpc_test::PlainClient ConnectPlain(const Driver& driver) {
  return waybill::grpc_test::PlainClient(driver.entry_node().address(),
                                         {.authority = driver.credentials().AuthorityPem()});
}

// As in any plain client, the idempotency key makes it safe to try again after every error.
size_t PlainGrpc(const Driver& driver, const std::string& page) {
  for (const int number : UpTo(10)) {
    RetryUntilOk("a plain gRPC call", [&] {
      const auto answer =
          ConnectPlain(driver).Call("/torture.Ledger/Add", EntryOf(page, number).SerializeAsString(),
                                    {{"authorization", "Bearer " + driver.credentials().TokenOf("Driver")},
                                     {"waybill-to", "Ledger@c"},
                                     {"waybill-delivery", "persistent"},
                                     {"waybill-wait", "accepted"},
                                     {"waybill-key", page},
                                     {"waybill-idempotency-key", absl::StrCat(page, "/", number)}},
                                    absl::Seconds(3));
      return absl::Status(answer.code, answer.message);
    });
  }
  return ExpectSame(driver.Request("Ledger@c", LedgerMethods::kClose, page), UpTo(10));
}

size_t Http(const Driver& driver, const std::string& page) {
  for (const int number : UpTo(2)) {
    RetryUntilOk("an HTTP call", [&] {
      const support::Finished curl = support::RunToEnd(
          {"/usr/bin/curl", "--silent", "--fail-with-body", "--noproxy", "*", "--max-time", "5", "--cacert",
           driver.credentials().AuthorityPath(), "--oauth2-bearer", driver.credentials().TokenOf("Driver"),
           "--header", absl::StrCat("waybill-idempotency-key: ", page, "/", number), "--json",
           absl::StrCat(R"({"page": ")", page, R"(", "number": )", number, "}"),
           absl::StrCat("https://", driver.entry_node().http_address(),
                        "/api/v1/call/Ledger/torture.Ledger/Add")});
      return curl.exit_code == 0 ? absl::OkStatus() : absl::UnavailableError(curl.out);
    });
  }
  return ExpectSame(driver.Request("Ledger@c", LedgerMethods::kClose, page), UpTo(2));
}

// Delivery to an endpoint is at least once. So repeats may come, but under the id of their first attempt,
// and the first attempts come in order.
size_t ToEndpoint(const Driver& driver, const EndpointServer& server, const Address& to,
                  const std::string& page) {
  constexpr int kLast = 1000;
  Numbers accepted = driver.SendBurst(to, LedgerMethods::kAdd, page);
  accepted.push_back(kLast);
  const Entry last = EntryOf(page, kLast);
  const absl::StatusOr<Entry> echo =
      driver.client().Attach<Entry>(driver.Send(to, LedgerMethods::kEcho, last)).Result(kStuckAfter);
  Require(echo.ok() && echo->SerializeAsString() == last.SerializeAsString(),
          "an endpoint's reply is wrong: " + echo.status().ToString());

  Numbers found;
  std::set<std::string> ids;
  for (const auto& [id, payload] : server.TakeRequests(page)) {
    Entry entry;
    Require(entry.ParseFromString(payload) && payload == EntryOf(page, entry.number()).SerializeAsString(),
            "an endpoint has got a damaged payload in " + id);
    if (ids.insert(id).second) found.push_back(entry.number());
  }
  return ExpectSame(found, accepted);
}

// No fault may let a call past the accounts at the first node, or past `callers` at the last.
size_t RefusedAccess(const Driver& driver, const Driver& guest, const std::string& page) {
  RetryUntilOk("a call without a token", [&] {
    const auto answer =
        ConnectPlain(driver).Call("/torture.Ledger/Add", EntryOf(page).SerializeAsString(),
                                  {{"waybill-to", "Audit"}, {"waybill-key", page}}, absl::Seconds(3));
    Require(answer.code != absl::StatusCode::kOk, "a call without a token was accepted");
    return OkIf(answer.code == absl::StatusCode::kUnauthenticated);
  });

  const absl::Status denied =
      waybill::Channel(guest.client(), "Audit").Post(LedgerMethods::kAdd, EntryOf(page)).status();
  Require(absl::IsPermissionDenied(denied), "a call outside an account's list has got " + denied.ToString());
  ExpectSame(driver.Request("Audit", LedgerMethods::kClose, page), {});

  const MessageId id = guest.Send("Ledger@c", LedgerMethods::kAdd, EntryOf(page));
  ExpectSame(driver.Request("Ledger@c", LedgerMethods::kClose, page), {});
  RetryUntilOk("a call outside `callers` that is no dead letter",
               [&] { return OkIf(driver.DeadLetterReason("c", id).has_value()); });
  driver.DropDeadLetter("c", id);
  return 3;
}

absl::Status CheckDrained(const waybill::Admin& node) {
  admin::Request request;
  request.mutable_status();
  const absl::StatusOr<admin::Response> response = node.Ask(request);
  if (!response.ok()) return response.status();
  const admin::NodeStatus& status = response->status();
  const auto holds = [](const auto& queue) { return queue.messages() + queue.dead() > 0; };
  const bool drained = status.alarms().empty() && std::ranges::none_of(status.applications(), holds) &&
                       std::ranges::none_of(status.transits(), holds);
  return drained ? absl::OkStatus() : absl::FailedPreconditionError(status.ShortDebugString());
}

}  // namespace

std::vector<Workload> WorkloadsOn(const Cluster& cluster) {
  const Driver driver(cluster, "Driver");
  const auto with = [&](auto workload, auto... arguments) {
    return std::bind_front(workload, driver, std::move(arguments)...);
  };
  return {{"two hops", with(InOrder, "Ledger@c")},
          {"a route", with(InOrder, "Alias")},
          {"the router", with(InOrder, "Router@b")},
          {"PostgreSQL", with(InOrder, "Archive@d")},
          {"events", with(Events)},
          {"sagas", with(Sagas)},
          {"idempotency keys", with(IdempotencyKeys)},
          {"delays", with(Delays)},
          {"dead letters", with(DeadLetters)},
          {"unseen failures", with(UnseenFailures)},
          {"direct", with(Direct)},
          {"transient", with(Transient)},
          {"workflows", with(Workflows)},
          {"schedules", with(ScheduledCalls)},
          {"limits", with(LimitsAndPriorities)},
          {"durable streams", with(DurableStreams)},
          {"partitions", with(MovingPartitions)},
          {"plain gRPC", with(PlainGrpc)},
          {"HTTP", with(Http)},
          {"a webhook", with(ToEndpoint, std::cref(cluster.webhook), "Webhook@c")},
          {"a gRPC endpoint", with(ToEndpoint, std::cref(cluster.grpc_server), "GrpcServer@d")},
          {"refused access", with(RefusedAccess, Driver(cluster, "Guest"))},
          {"backups of a", with(BackUpAndRestore, std::cref(cluster.node("a")), "Audit"), kBackupPause},
          {"backups of c", with(BackUpAndRestore, std::cref(cluster.node("c")), "Ledger"), kBackupPause},
          {"backups of d", with(BackUpAndRestore, std::cref(cluster.node("d")), "Archive"), kBackupPause}};
}

void AwaitDrained(const Cluster& cluster) {
  for (const Node& node : cluster.nodes) {
    const waybill::Admin admin(cluster.Connect("Driver", node));
    RetryUntilOk("leftovers on " + node.name(), [&] { return CheckDrained(admin); });
  }
}

}  // namespace torture
