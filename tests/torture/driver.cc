#include "tests/torture/driver.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"

namespace torture {

Entry EntryOf(const std::string& page, int number) {
  Entry entry;
  entry.set_page(page);
  entry.set_number(number);
  entry.mutable_filler()->resize(number % 50 == 49 ? 100'000 : 200, static_cast<char>(number));
  return entry;
}

Numbers UpTo(int count) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

size_t ExpectSame(const Numbers& found, const Numbers& expected) {
  Require(found == expected, absl::StrCat("the page has ", absl::StrJoin(found, " "), " in place of ",
                                          absl::StrJoin(expected, " ")));
  return expected.size();
}

void RetryUntilOk(const std::string& what, const std::function<absl::Status()>& attempt) {
  const absl::Time deadline = absl::Now() + kStuckAfter;
  for (absl::Status status = attempt(); !status.ok(); status = attempt()) {
    Require(absl::Now() < deadline, absl::StrCat("stuck on ", what, ": ", status.ToString()));
    absl::SleepFor(absl::Milliseconds(100));
  }
}

absl::Status OkIf(bool condition) {
  return condition ? absl::OkStatus() : absl::FailedPreconditionError("nothing has changed");
}

// A queued call must not end with an unknown outcome: the client sends it again until it knows.
bool Driver::IsAccepted(const absl::Status& status) {
  Require(status.ok() || (absl::IsResourceExhausted(status) && !waybill::MayHaveRun(status)),
          "a persistent call has failed: " + status.ToString());
  return status.ok();
}

Numbers Driver::SendBurst(const waybill::Address& to,
                          const waybill::Method<Entry, google::protobuf::Empty>& method,
                          const std::string& page) const {
  Numbers accepted = UpTo(100);
  std::vector<waybill::Call<google::protobuf::Empty>> calls;
  for (const int number : accepted)
    calls.push_back(waybill::Channel(client_, to).Start(method, EntryOf(page, number)));
  std::erase_if(accepted, [&](int number) { return !IsAccepted(calls[number].Result(kStuckAfter)); });
  return accepted;
}

Numbers Driver::Request(const waybill::Address& to, const waybill::Method<Entry, Page>& method,
                        const std::string& page) const {
  const absl::StatusOr<Page> reply =
      client_.Attach<Page>(Send(to, method, EntryOf(page))).Result(kStuckAfter);
  Require(reply.ok(), "a persistent call has no reply: " + reply.status().ToString());
  return {reply->numbers().begin(), reply->numbers().end()};
}

Numbers Driver::CloseWhenComplete(const waybill::Address& at, const std::string& page, size_t count) const {
  RetryUntilOk("a page that lacks entries", [&] {
    const Numbers found = Request(at, LedgerMethods::kRead, page);
    return found.size() >= count ? absl::OkStatus() : absl::NotFoundError(absl::StrJoin(found, " "));
  });
  return Request(at, LedgerMethods::kClose, page);
}

admin::Response Driver::Administer(const admin::Request& request) const {
  absl::StatusOr<admin::Response> response;
  RetryUntilOk("an admin request", [&] {
    response = waybill::Admin(client_).AskAll(request);
    return absl::IsNotFound(response.status()) ? absl::OkStatus() : response.status();
  });
  return response.value_or(admin::Response());
}

std::optional<admin::MessageReport::Reason> Driver::DeadLetterReason(const std::string& node,
                                                                     const waybill::MessageId& id) const {
  admin::Request request;
  request.set_node(node);
  *request.mutable_list_dead()->mutable_id() = waybill::ToWire(id);
  const admin::Response response = Administer(request);
  Require(response.messages_size() <= 1, "one message has several dead letters");
  return response.messages().empty() ? std::nullopt : std::optional(response.messages(0).reason());
}

void Driver::DropDeadLetter(const std::string& node, const waybill::MessageId& id) const {
  admin::Request request;
  request.set_node(node);
  *request.mutable_drop_dead()->mutable_id() = waybill::ToWire(id);
  Administer(request);
}

}  // namespace torture
