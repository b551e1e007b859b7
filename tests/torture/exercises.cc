#include "tests/torture/exercises.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "ledger.waybill.h"
#include "tests/grpc/plain_client.h"
#include "waybill/admin.h"

namespace torture {
namespace {

using waybill::Address;
using waybill::Client;
using waybill::Delivery;
using waybill::MessageId;
using Numbers = std::vector<int>;
namespace admin = waybill::admin;

// Faults last for seconds, so whatever takes this long is lost or stuck.
constexpr absl::Duration kLongest = absl::Minutes(3);

Entry EntryOf(const std::string& page, int number = 0) {
  Entry entry;
  entry.set_page(page);
  entry.set_number(number);
  entry.mutable_filler()->resize(number % 50 == 49 ? 100'000 : 200, static_cast<char>(number));
  return entry;
}

void Insist(const std::string& what, const std::function<absl::Status()>& attempt) {
  const absl::Time deadline = absl::Now() + kLongest;
  for (absl::Status status = attempt(); !status.ok(); status = attempt()) {
    Require(absl::Now() < deadline, absl::StrCat("stuck on ", what, ": ", status.ToString()));
    absl::SleepFor(absl::Milliseconds(100));
  }
}

// A queued call has no excuse for an unknown outcome: the client sends it again until it knows.
bool IsAccepted(const absl::Status& status) {
  Require(status.ok() || (absl::IsResourceExhausted(status) && !waybill::MayHaveRun(status)),
          "a persistent call has failed: " + status.ToString());
  return status.ok();
}

size_t ExpectSame(const Numbers& found, const Numbers& expected) {
  Require(found == expected, absl::StrCat("the page has ", absl::StrJoin(found, " "), " in place of ",
                                          absl::StrJoin(expected, " ")));
  return expected.size();
}

Numbers UpTo(int count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Client ConnectTo(const Node& node) {
  return Client::Connect("Driver",
                         {.broker = node.address(), .connect_timeout = kLongest, .timeout = kLongest})
      .value();
}

class Driver {
 public:
  explicit Driver(const Node& entrance) : entrance_(entrance), client_(ConnectTo(entrance)) {}

  // Closing takes the same way under the same key, and so comes after all that was accepted.
  size_t InOrder(const Address& to, const std::string& page) const {
    const Numbers accepted = Flood(to, LedgerMethods::kAdd, page);
    return ExpectSame(Ask(to, LedgerMethods::kClose, page), accepted);
  }

  size_t Events(const std::string& page) const {
    const Numbers accepted = Flood("Ledger@c", LedgerMethods::kAnnounce, page);
    ExpectSame(Ask("Ledger@c", LedgerMethods::kClose, page), accepted);
    return ExpectSame(Gather("Audit", page, accepted.size()), accepted);
  }

  size_t Sagas(const std::string& page) const {
    constexpr int kSagas = 20;
    for (int number = 0; number < kSagas; ++number)
      Post("Errands@b", ErrandMethods::kBegin, EntryOf(page, number),
           {.key = absl::StrCat(page, "/", number)});
    Numbers found = Gather("Audit", page, kSagas);
    std::ranges::sort(found);
    return ExpectSame(found, UpTo(kSagas));
  }

  size_t Repeats(const std::string& page) const {
    const auto send = [&] {
      return Post("Ledger@c", LedgerMethods::kEcho, EntryOf(page, 7), {.idempotency_key = page});
    };
    const MessageId id = send();
    const absl::StatusOr<Entry> echo = client_.Attach<Entry>(id).Result(kLongest);
    Require(echo.ok() && echo->number() == 7, "a kept result is wrong: " + echo.status().ToString());
    Require(send() == id, "a repeat has got a new id");
    return 2;
  }

  size_t Delays(const std::string& page) const {
    const MessageId never = Post("Audit", LedgerMethods::kAdd, EntryOf(page, 1), {.delay = absl::Hours(24)});
    Post("Audit", LedgerMethods::kAdd, EntryOf(page, 2), {.at = absl::Now() + absl::Milliseconds(200)});
    Insist("a cancel", [&] {
      // The answer to an attempt that succeeded may have been lost.
      const absl::Status cancelled = client_.Cancel(never);
      return absl::IsFailedPrecondition(cancelled) || absl::IsNotFound(cancelled) ? absl::OkStatus()
                                                                                  : cancelled;
    });
    return ExpectSame(Gather("Audit", page, 1), {2}) + 1;
  }

  size_t DeadLetters(const std::string& page) const {
    const MessageId id = Post("Ledger@c", LedgerMethods::kRefuse, EntryOf(page));
    ExpectSame(Ask("Ledger@c", LedgerMethods::kClose, page), {});
    admin::Request request;
    request.set_node("c");
    *request.mutable_list_dead()->mutable_id() = waybill::ToWire(id);
    Require(Administer(request).messages_size() == 1, "a failed call is no dead letter");
    *request.mutable_drop_dead()->mutable_id() = waybill::ToWire(id);
    Administer(request);
    return 1;
  }

  // An OK must show on the page, and an error only if it admits that the call may have run.
  size_t Direct(const std::string& page) const {
    constexpr int kCalls = 20;
    constexpr absl::Duration kDeadline = absl::Seconds(1);
    std::set<int> certain;
    std::set<int> possible;
    for (int number = 0; number < kCalls; ++number) {
      const absl::Status status = waybill::Channel(client_, "Ledger@c")
                                      .Call(LedgerMethods::kAdd, EntryOf(page, number),
                                            {.delivery = Delivery::kDirect, .timeout = kDeadline});
      if (status.ok()) certain.insert(number);
      if (status.ok() || waybill::ProgressOf(status) == waybill::Progress::kMayHaveRun)
        possible.insert(number);
      if (!status.ok()) absl::SleepFor(absl::Milliseconds(100));
    }
    Numbers found = Ask("Ledger@c", LedgerMethods::kClose, page);
    std::ranges::sort(found);
    Require(
        std::ranges::includes(found, certain) && std::ranges::includes(possible, found),
        absl::StrCat("direct calls have left ", absl::StrJoin(found, " "), " with OKs for ",
                     absl::StrJoin(certain, " "), " and doubts or OKs for ", absl::StrJoin(possible, " ")));
    return kCalls;
  }

  // They may be lost, but neither doubled nor swapped.
  size_t Transient(const std::string& page) const {
    const waybill::Channel audit(client_, "Audit", {.delivery = Delivery::kTransient});
    for (const int number : UpTo(100)) audit.Start(LedgerMethods::kAdd, EntryOf(page, number));
    absl::StatusOr<Page> closed;
    Insist("a transient call", [&] {
      return (closed = audit.Call(LedgerMethods::kClose, EntryOf(page), {.timeout = absl::Seconds(10)}))
          .status();
    });
    Require(std::ranges::adjacent_find(closed->numbers(), std::greater_equal()) == closed->numbers().end(),
            "transient calls have left " + absl::StrJoin(closed->numbers(), " "));
    return closed->numbers_size();
  }

  // As in any plain client, the idempotency key makes it safe to try again after every error.
  size_t PlainGrpc(const std::string& page) const {
    const waybill::grpc_test::PlainClient plain(entrance_.address());
    for (const int number : UpTo(10)) {
      Insist("a plain gRPC call", [&] {
        const auto answer = plain.Call("/torture.Ledger/Add", EntryOf(page, number).SerializeAsString(),
                                       {{"waybill-to", "Ledger@c"},
                                        {"waybill-delivery", "persistent"},
                                        {"waybill-wait", "accepted"},
                                        {"waybill-key", page},
                                        {"waybill-idempotency-key", absl::StrCat(page, "/", number)}},
                                       absl::Seconds(3));
        return absl::Status(answer.code, answer.message);
      });
    }
    return ExpectSame(Ask("Ledger@c", LedgerMethods::kClose, page), UpTo(10));
  }

  size_t Http(const std::string& page) const {
    for (const int number : UpTo(2)) {
      Insist("an HTTP call", [&] {
        const support::Finished curl = support::RunToEnd(
            {"/usr/bin/curl", "--silent", "--fail-with-body", "--noproxy", "*", "--max-time", "5", "--header",
             absl::StrCat("waybill-idempotency-key: ", page, "/", number), "--json",
             absl::StrCat(R"({"page": ")", page, R"(", "number": )", number, "}"),
             absl::StrCat("http://", entrance_.http_address(), "/api/v1/call/Ledger/torture.Ledger/Add")});
        return curl.exit_code == 0 ? absl::OkStatus() : absl::UnavailableError(curl.out);
      });
    }
    return ExpectSame(Ask("Ledger@c", LedgerMethods::kClose, page), UpTo(2));
  }

 private:
  template <typename Response>
  MessageId Post(const Address& to, const waybill::Method<Entry, Response>& method, const Entry& entry,
                 const waybill::CallOptions& options = {}) const {
    absl::StatusOr<MessageId> id;
    Insist("a send", [&] {
      id = waybill::Channel(client_, to).Post(method, entry, options);
      return IsAccepted(id.status()) ? absl::OkStatus() : id.status();
    });
    return *id;
  }

  Numbers Ask(const Address& to, const waybill::Method<Entry, Page>& method, const std::string& page) const {
    const absl::StatusOr<Page> reply = client_.Attach<Page>(Post(to, method, EntryOf(page))).Result(kLongest);
    Require(reply.ok(), "a persistent call has no reply: " + reply.status().ToString());
    return {reply->numbers().begin(), reply->numbers().end()};
  }

  // Starts many calls at once, and gives the numbers of those that were accepted.
  Numbers Flood(const Address& to, const waybill::Method<Entry, google::protobuf::Empty>& method,
                const std::string& page) const {
    std::vector<waybill::Call<google::protobuf::Empty>> calls;
    for (const int number : UpTo(100))
      calls.push_back(waybill::Channel(client_, to).Start(method, EntryOf(page, number)));
    Numbers accepted = UpTo(100);
    std::erase_if(accepted, [&](int number) { return !IsAccepted(calls[number].Result(kLongest)); });
    return accepted;
  }

  // Closes a page once it has `count` numbers.
  Numbers Gather(const Address& at, const std::string& page, size_t count) const {
    Insist("a page that lacks entries", [&] {
      const Numbers found = Ask(at, LedgerMethods::kRead, page);
      return found.size() >= count ? absl::OkStatus() : absl::NotFoundError(absl::StrJoin(found, " "));
    });
    return Ask(at, LedgerMethods::kClose, page);
  }

  admin::Response Administer(const admin::Request& request) const {
    absl::StatusOr<admin::Response> response;
    Insist("an admin request", [&] {
      response = waybill::Admin(client_).AskAll(request);
      return absl::IsNotFound(response.status()) ? absl::OkStatus() : response.status();
    });
    return response.value_or(admin::Response());
  }

  const Node& entrance_;
  const Client client_;
};

absl::Status CheckTidy(const waybill::Admin& node) {
  admin::Request request;
  request.mutable_status();
  const absl::StatusOr<admin::Response> response = node.Ask(request);
  if (!response.ok()) return response.status();
  const admin::NodeStatus& status = response->status();
  const auto holds = [](const auto& queue) { return queue.messages() + queue.dead() > 0; };
  const bool tidy = status.alarms().empty() && std::ranges::none_of(status.applications(), holds) &&
                    std::ranges::none_of(status.transits(), holds);
  return tidy ? absl::OkStatus() : absl::FailedPreconditionError(status.ShortDebugString());
}

}  // namespace

std::vector<Exercise> ExercisesAt(const Node& entrance) {
  const auto driver = std::make_shared<Driver>(entrance);
  return {{"two hops", std::bind_front(&Driver::InOrder, driver, "Ledger@c")},
          {"a route", std::bind_front(&Driver::InOrder, driver, "Alias")},
          {"the router", std::bind_front(&Driver::InOrder, driver, "Router@b")},
          {"events", std::bind_front(&Driver::Events, driver)},
          {"sagas", std::bind_front(&Driver::Sagas, driver)},
          {"repeats", std::bind_front(&Driver::Repeats, driver)},
          {"delays", std::bind_front(&Driver::Delays, driver)},
          {"dead letters", std::bind_front(&Driver::DeadLetters, driver)},
          {"direct", std::bind_front(&Driver::Direct, driver)},
          {"transient", std::bind_front(&Driver::Transient, driver)},
          {"plain gRPC", std::bind_front(&Driver::PlainGrpc, driver)},
          {"HTTP", std::bind_front(&Driver::Http, driver)}};
}

void AwaitTidy(const Plant& plant) {
  for (const Node& node : plant.nodes) {
    const waybill::Admin admin(ConnectTo(node));
    Insist("leftovers on " + node.name(), [&] { return CheckTidy(admin); });
  }
}

}  // namespace torture
