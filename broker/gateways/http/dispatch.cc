#include "broker/gateways/http/dispatch.h"

#include <algorithm>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "broker/gateways/http/bounds.h"
#include "broker/gateways/http/responses.h"
#include "broker/gateways/http/workers.h"
#include "rpc/client/connection.h"

namespace waybill::http {
namespace {

using internal::CallState;

// Tells this server's own timeout from a handler's. No peer can send a detail with this prefix.
constexpr const char* kGivenUp = "waybill/given-up";
// Starting a queued call blocks its thread while too much is pending for its destination.
constexpr absl::Duration kLongestWaitForRoom = absl::Seconds(2);

bool IsTraceParent(std::string_view text) {
  constexpr std::string_view kForm = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  const auto fits = [](char given, char form) {
    return form == '-' ? given == '-' : std::string_view("0123456789abcdef").find(given) != std::string::npos;
  };
  // Later versions may go on.
  return std::ranges::equal(text.substr(0, kForm.size()), kForm, fits);
}

// The W3C's rule: a malformed parent is dropped with its state, and the request goes on.
Headers TraceContextOf(const Request& request) {
  const std::string parent(request.Header("traceparent"));
  if (request.headers.count("traceparent") != 1 || !IsTraceParent(parent)) return {};
  Headers headers{{"traceparent", parent}};
  for (auto [state, end] = request.headers.equal_range("tracestate"); state != end; ++state) {
    std::string& joined = headers["tracestate"];
    absl::StrAppend(&joined, joined.empty() ? "" : ",", state->second);
  }
  return headers;
}

// One request's wait for a call.
class Watch {
 public:
  Watch(const Visit& visit, Render render, bool keeps_result)
      : client_(visit.client),
        waits_(visit.waits),
        exchange_(visit.exchange),
        render_(std::move(render)),
        keeps_result_(keeps_result) {}
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch() {
    if (is_counted_) --waits_->count;
  }

  // For a wait that lasts as long as a handler likes.
  absl::Status Count() {
    is_counted_ = true;
    if (++waits_->count <= kMaxWaits) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat(kMaxWaits, " requests wait for results already"));
  }

  static void Start(std::shared_ptr<Watch> watch, const std::shared_ptr<CallState>& call,
                    absl::Duration patience) {
    watch->exchange_->GiveUpAfter(absl::ToChronoMilliseconds(patience),
                                  [call, patience] { GiveUp(call, patience); });
    call->OnDone([watch = std::move(watch), ended = std::weak_ptr(call)](const internal::RawResult&) mutable {
      // Moved on, since the watch may have the last copy of the client whose thread this is.
      const std::shared_ptr<Workers> workers = watch->waits_->workers;
      workers->Post([watch = std::move(watch), done = ended.lock()] { watch->Respond(*done); });
    });
  }

 private:
  static void GiveUp(const std::shared_ptr<CallState>& call, absl::Duration patience) {
    const std::shared_ptr<internal::Connection> connection = call->connection();
    if (!connection || call->done()) return;
    absl::Status why =
        absl::DeadlineExceededError("there is no answer within " + absl::FormatDuration(patience));
    why.SetPayload(kGivenUp, absl::Cord());
    connection->caller().Abandon(call, why);
  }

  void Respond(const CallState& call) const {
    const internal::RawResult result = call.AwaitResult(absl::ZeroDuration());
    const bool is_pending =
        result.status().GetPayload(kGivenUp) && call.AwaitAcceptance(absl::ZeroDuration()).ok();
    if (!result.ok() && !is_pending) return exchange_->Respond(ErrorResponse(result.status()));
    const bool has_reply = result.ok() && call.kind() != CallState::Kind::kOneWay;
    Response response = render_(
        {.id = call.id(), .subscribers = call.subscribers(), .reply = has_reply ? &*result : nullptr});
    const std::string id = call.id().ToString();
    response.headers.emplace_back("waybill-id", id);
    if (!has_reply && keeps_result_) response.headers.emplace_back("Location", "/api/v1/results/" + id);
    exchange_->Respond(std::move(response));
  }

  const Client client_;
  const std::shared_ptr<Waits> waits_;
  const std::shared_ptr<Exchange> exchange_;
  const Render render_;
  const bool keeps_result_;
  bool is_counted_ = false;
};

}  // namespace

absl::Status Dispatch(Visit& visit, const Address& to, RawCall call, Render render) {
  CallOptions options = visit.terms.options;
  options.headers = TraceContextOf(visit.request);
  const absl::Duration patience = options.timeout.value_or(kDefaultWait);
  if (patience <= absl::ZeroDuration() || patience > kLongestWait)
    return absl::InvalidArgumentError("waybill-timeout must be above zero, and at most 5m");

  const bool waits = visit.terms.waits_for_result.value_or(call.wants_result);
  const bool leaves = visit.terms.waits_for_result == false;
  if (leaves && options.delivery == Delivery::kDirect)
    return absl::InvalidArgumentError("a direct call cannot outlive its request; leave out waybill-wait");
  // As with a proxy's post().
  if (call.delivery == Delivery::kDirect && (leaves || options.delay > absl::ZeroDuration() || options.at))
    call.delivery = Delivery::kPersistent;
  const bool is_direct = options.delivery.value_or(call.delivery) == Delivery::kDirect;
  call.wants_result = call.wants_result || waits || is_direct;
  options.timeout = is_direct ? patience : std::min(patience, kLongestWaitForRoom);

  auto watch = std::make_shared<Watch>(visit, std::move(render), call.wants_result);
  if (absl::Status room = waits || is_direct ? watch->Count() : absl::OkStatus(); !room.ok()) return room;
  const auto started =
      internal::Connection::Of(visit.client).Start(to, std::move(call), options, waits || is_direct);
  Watch::Start(std::move(watch), started, patience);
  return absl::OkStatus();
}

absl::Status Rejoin(Visit& visit, const MessageId& id, absl::Duration patience, Render render) {
  auto watch = std::make_shared<Watch>(visit, std::move(render), /*keeps_result=*/true);
  if (absl::Status room = watch->Count(); !room.ok()) return room;
  // Client::Attach() gives a call that cannot be abandoned.
  internal::Connection& connection = internal::Connection::Of(visit.client);
  const auto call = std::make_shared<CallState>(CallState::Kind::kAwaited, connection.weak_from_this());
  call->SetId(id);
  call->Accept();
  connection.caller().Attach(call);
  Watch::Start(std::move(watch), call, patience);
  return absl::OkStatus();
}

}  // namespace waybill::http
