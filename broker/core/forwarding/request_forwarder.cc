#include "broker/core/forwarding/request_forwarder.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/common/trail.h"
#include "broker/core/telemetry/describe.h"
#include "broker/core/topology/routing_table.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/status.h"
#include "waybill/wire_id.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxWeightOnLink = 128 * kMiB;
constexpr size_t kMaxQuestionsOnLink = 10'000;

absl::Status Overloaded(const Link& link) {
  return absl::ResourceExhaustedError(absl::StrCat("the link to node \"", link.node, "\" is overloaded"));
}

wire::Result ForwardingFailure(const wire::Id& id, const absl::Status& why) {
  wire::Result result;
  *result.mutable_id() = id;
  *result.mutable_error() = wire::Encode(why, wire::MAY_HAVE_RUN);
  return result;
}

}  // namespace

RequestForwarder::RequestForwarder(const Deps& deps) : deps_(deps) { deps.network.Subscribe(*this); }

absl::StatusOr<Link*> RequestForwarder::LinkTowards(std::string_view node) {
  const RoutingTable& routing_table = deps_.network.routing_table();
  if (routing_table.IsReachable(node))
    return deps_.network.links().FindUp(routing_table.NextHop(node, /*pinned=*/false));
  if (absl::Status known = routing_table.CheckKnown(node); !known.ok()) return known;
  std::string last = deps_.settings.node;
  std::string cause = "no path is known";
  for (const std::string& next : routing_table.Path(node, /*pinned=*/true)) {
    if (!routing_table.IsReachable(next)) {
      cause = absl::StrCat("the link from \"", last, "\" to \"", next, "\" is down");
      break;
    }
    last = next;
  }
  return absl::UnavailableError(absl::StrCat("stopped at node \"", deps_.settings.node,
                                             "\", which cannot reach node \"", std::string(node),
                                             "\": ", cause));
}

void RequestForwarder::Call(const CallKey& caller, std::string_view node, wire::Message&& message) {
  const absl::StatusOr<Link*> link = LinkTowards(node);
  if (!link.ok()) return deps_.calls.Fail(caller, link.status(), wire::DID_NOT_RUN);
  const CallKey onward{(*link)->connection, caller.stream, caller.number};
  absl::Status fit = CheckHops(message, deps_.settings);
  fit.Update(wire::CheckPayloadSize(message.payload().size(), (*link)->max_message_bytes));
  if (weight_on_[onward.caller] >= kMaxWeightOnLink) fit.Update(Overloaded(**link));
  if (message.streaming() != wire::UNARY && !(*link)->takes_streams) {
    fit.Update(absl::UnimplementedError(
        absl::StrCat("stopped at node \"", deps_.settings.node, "\": node \"", (*link)->node,
                     "\" runs a release without streaming calls; upgrade it")));
  }
  if (tokens_.contains(onward)) {
    fit.Update(absl::UnavailableError(
        absl::StrCat("stopped at node \"", deps_.settings.node, "\" while paths change")));
  }
  if (!fit.ok()) return deps_.calls.Fail(caller, fit, wire::DID_NOT_RUN);

  const uint64_t token = ++last_token_;
  const size_t weight = wire::Weight(message);
  deps_.calls.Open(caller, message.ttl_ms(), *this, token);
  if (message.streaming() != wire::UNARY) {
    deps_.calls.OpenStream(caller, message.streaming(), deps_.settings.max_message_bytes);
    deps_.calls.LimitItems(caller, (*link)->max_message_bytes);
  }
  forwarded_.emplace(token, ForwardedCall{caller, onward, weight});
  tokens_[onward] = token;
  weight_on_[onward.caller] += weight;
  RecordDeparture(message, deps_.settings, deps_.now.wall);
  *deps_.effects.immediate.To(onward.caller, weight).add_calls() = std::move(message);
}

RequestForwarder::ForwardedCall RequestForwarder::Remove(uint64_t token) {
  const ForwardedCall passed = forwarded_.extract(token).mapped();
  tokens_.erase(passed.onward);
  weight_on_[passed.onward.caller] -= passed.weight;
  return passed;
}

wire::Progress RequestForwarder::Withdraw(uint64_t token) {
  const CallKey onward = Remove(token).onward;
  wire::Id& id = *deps_.effects.immediate.To(onward.caller).add_abandons();
  id.set_stream(onward.stream);
  id.set_number(onward.number);
  return wire::MAY_HAVE_RUN;
}

void RequestForwarder::PassOn(uint64_t token, wire::StreamPart&& part) {
  const CallKey& onward = forwarded_.find(token)->second.onward;
  SetCall(onward, part);
  wire::Frame& frame = deps_.effects.immediate.To(onward.caller, WeightOf(part));
  *frame.add_request_parts() = std::move(part);
}

void RequestForwarder::OnReplyPart(const Link& link, wire::StreamPart&& part) {
  const auto token = tokens_.find({link.connection, part.call().stream(), part.call().number()});
  if (token != tokens_.end())
    deps_.calls.OnReplyPart(forwarded_.find(token->second)->second.caller, std::move(part));
}

void RequestForwarder::Await(ConnectionId connection, const wire::Id& id) {
  if (id.node() == deps_.settings.node) return deps_.waiters.Await(connection, id);
  deps_.waiters.Expect(connection, id);
  const absl::StatusOr<Link*> link = LinkTowards(id.node());
  if (!link.ok()) return static_cast<void>(deps_.waiters.Publish(ForwardingFailure(id, link.status())));
  if ((*link)->connection == connection) {
    return static_cast<void>(deps_.waiters.Publish(
        ForwardingFailure(id, absl::UnavailableError("paths are changing; ask again"))));
  }
  if (awaits_[(*link)->connection].insert(FromWire(id)).second)
    *deps_.effects.immediate.To((*link)->connection).add_awaits() = id;
}

void RequestForwarder::OnResult(const Link& link, wire::Result&& result) {
  // The result of a direct call names no node.
  if (!result.id().node().empty()) {
    if (awaits_[link.connection].erase(FromWire(result.id())) > 0) deps_.waiters.Publish(result);
    return;
  }
  const auto token = tokens_.find({link.connection, result.id().stream(), result.id().number()});
  if (token == tokens_.end()) return;
  const CallKey caller = Remove(token->second).caller;
  if (result.has_error()) deps_.calls.EndSpan(caller, ErrorCode(result.error()));
  wire::Result& answer = deps_.calls.Answer(caller, result.payload().size());
  answer = std::move(result);
}

void RequestForwarder::Ask(const wire::Question& question, const AdminResponder& responder) {
  const absl::StatusOr<Link*> link = LinkTowards(question.request().node());
  if (!link.ok()) return responder.Fail(link.status());
  std::map<uint64_t, AdminResponder>& open = questions_[(*link)->connection];
  if (open.size() >= kMaxQuestionsOnLink) return responder.Fail(Overloaded(**link));
  if (question.hops() >= static_cast<uint32_t>(deps_.settings.hop_limit)) {
    return responder.Fail(absl::UnavailableError("the request reached the hop limit"));
  }
  wire::Question& onward =
      *deps_.effects.immediate.To((*link)->connection, question.ByteSizeLong()).add_questions();
  onward = question;
  wire::MakeStrictIfFiltered(*onward.mutable_request());
  onward.set_number(++last_token_);
  onward.set_hops(question.hops() + 1);
  open.emplace(onward.number(), responder);
}

void RequestForwarder::OnAnswer(const Link& link, wire::Answer&& answer) {
  if (const auto open = questions_[link.connection].extract(answer.number()))
    open.mapped().Pass(std::move(answer));
}

void RequestForwarder::OnLinkDown(const Link& link, ConnectionId connection) {
  const absl::Status why = absl::UnavailableError(absl::StrCat(
      "the link from \"", deps_.settings.node, "\" to \"", link.node, "\" went down before the answer came"));
  for (auto token = tokens_.lower_bound({.caller = connection});
       token != tokens_.end() && token->first.caller == connection;
       token = tokens_.lower_bound({.caller = connection})) {
    deps_.calls.Fail(Remove(token->second).caller, why, wire::MAY_HAVE_RUN);
  }
  for (const MessageId& id : awaits_[connection]) deps_.waiters.Publish(ForwardingFailure(ToWire(id), why));
  for (const auto& [number, responder] : questions_[connection]) responder.Fail(why, wire::MAY_HAVE_RUN);
  weight_on_.erase(connection);
  awaits_.erase(connection);
  questions_.erase(connection);
  deps_.calls.OnClosed(connection);
  deps_.waiters.OnClosed(connection);
}

}  // namespace waybill::core
