#include "broker/core/network/relay.h"

#include "absl/strings/str_cat.h"
#include "broker/core/network/trail.h"
#include "rpc/wire/ids.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxWeightOnLink = 128 * kMiB;
constexpr size_t kMaxQuestionsOnLink = 10'000;

absl::Status Overloaded(const Link& link) {
  return absl::ResourceExhaustedError(absl::StrCat("the link to node \"", link.node, "\" is overloaded"));
}

wire::Result Failure(const wire::Id& id, const absl::Status& why) {
  wire::Result result;
  *result.mutable_id() = id;
  *result.mutable_error() = wire::Encode(why, wire::MAY_HAVE_RUN);
  return result;
}

}  // namespace

Relay::Relay(Commons& commons, Network& network, DirectCalls& calls, Results& results)
    : commons_(commons), network_(network), calls_(calls), results_(results) {
  network.Subscribe(*this);
}

absl::StatusOr<Link*> Relay::LinkTowards(std::string_view node) {
  const Atlas& atlas = network_.atlas();
  if (atlas.IsReachable(node)) return network_.links().FindUp(atlas.NextHop(node, /*pinned=*/false));
  if (absl::Status known = atlas.CheckKnown(node); !known.ok()) return known;
  std::string last = commons_.settings.node;
  std::string cause = "no path is known";
  for (const std::string& next : atlas.Path(node, /*pinned=*/true)) {
    if (!atlas.IsReachable(next)) {
      cause = absl::StrCat("the link from \"", last, "\" to \"", next, "\" is down");
      break;
    }
    last = next;
  }
  return absl::UnavailableError(absl::StrCat("stopped at node \"", commons_.settings.node,
                                             "\", which cannot reach node \"", std::string(node),
                                             "\": ", cause));
}

void Relay::Call(const CallKey& caller, std::string_view node, wire::Message&& message) {
  const absl::StatusOr<Link*> link = LinkTowards(node);
  if (!link.ok()) return calls_.Fail(caller, link.status(), wire::DID_NOT_RUN);
  const CallKey onward{(*link)->connection, caller.stream, caller.number};
  absl::Status fit = CheckHops(message, commons_);
  fit.Update(wire::CheckPayloadSize(message.payload().size(), (*link)->max_message_bytes));
  if (weight_on_[onward.caller] >= kMaxWeightOnLink) fit.Update(Overloaded(**link));
  if (tokens_.contains(onward)) {
    fit.Update(absl::UnavailableError(
        absl::StrCat("stopped at node \"", commons_.settings.node, "\" while paths change")));
  }
  if (!fit.ok()) return calls_.Fail(caller, fit, wire::DID_NOT_RUN);

  const uint64_t token = ++last_token_;
  const size_t weight = wire::Weight(message);
  calls_.Open(caller, message.ttl_ms(), *this, token);
  passed_.emplace(token, Passed{caller, onward, weight});
  tokens_[onward] = token;
  weight_on_[onward.caller] += weight;
  NoteDeparture(message, commons_);
  *commons_.effects.prompt.To(onward.caller, weight).add_calls() = std::move(message);
}

Relay::Passed Relay::Remove(uint64_t token) {
  const Passed passed = passed_.extract(token).mapped();
  tokens_.erase(passed.onward);
  weight_on_[passed.onward.caller] -= passed.weight;
  return passed;
}

wire::Progress Relay::Withdraw(uint64_t token) {
  const CallKey onward = Remove(token).onward;
  wire::Id& id = *commons_.effects.prompt.To(onward.caller).add_abandons();
  id.set_stream(onward.stream);
  id.set_number(onward.number);
  return wire::MAY_HAVE_RUN;
}

void Relay::Await(ConnectionId connection, const wire::Id& id) {
  if (id.node() == commons_.settings.node) return results_.Await(connection, id);
  results_.Expect(connection, id);
  const absl::StatusOr<Link*> link = LinkTowards(id.node());
  if (!link.ok()) return results_.Publish(Failure(id, link.status()), /*keep=*/false);
  if ((*link)->connection == connection) {
    return results_.Publish(Failure(id, absl::UnavailableError("paths are changing; ask again")),
                            /*keep=*/false);
  }
  if (awaits_[(*link)->connection].insert(FromWire(id)).second)
    *commons_.effects.prompt.To((*link)->connection).add_awaits() = id;
}

void Relay::OnResult(const Link& link, wire::Result&& result) {
  // The result of a direct call names no node.
  if (!result.id().node().empty()) {
    if (awaits_[link.connection].erase(FromWire(result.id())) > 0)
      results_.Publish(std::move(result), /*keep=*/false);
    return;
  }
  const auto token = tokens_.find({link.connection, result.id().stream(), result.id().number()});
  if (token == tokens_.end()) return;
  wire::Result& answer = calls_.Answer(Remove(token->second).caller, result.payload().size());
  answer = std::move(result);
}

void Relay::Ask(const wire::Question& question, const Asker& asker) {
  const absl::StatusOr<Link*> link = LinkTowards(question.request().node());
  if (!link.ok()) return asker.Fail(link.status());
  std::map<uint64_t, Asker>& open = questions_[(*link)->connection];
  if (open.size() >= kMaxQuestionsOnLink) return asker.Fail(Overloaded(**link));
  if (question.hops() >= static_cast<uint32_t>(commons_.settings.hop_limit)) {
    return asker.Fail(absl::UnavailableError("the request reached the hop limit"));
  }
  wire::Question& onward =
      *commons_.effects.prompt.To((*link)->connection, question.ByteSizeLong()).add_questions();
  onward = question;
  onward.set_number(++last_token_);
  onward.set_hops(question.hops() + 1);
  open.emplace(onward.number(), asker);
}

void Relay::OnAnswer(const Link& link, wire::Answer&& answer) {
  if (const auto open = questions_[link.connection].extract(answer.number()))
    open.mapped().Pass(std::move(answer));
}

void Relay::OnLinkDown(const Link& link, ConnectionId connection) {
  const absl::Status why =
      absl::UnavailableError(absl::StrCat("the link from \"", commons_.settings.node, "\" to \"", link.node,
                                          "\" went down before the answer came"));
  for (auto token = tokens_.lower_bound({.caller = connection});
       token != tokens_.end() && token->first.caller == connection;
       token = tokens_.lower_bound({.caller = connection})) {
    calls_.Fail(Remove(token->second).caller, why, wire::MAY_HAVE_RUN);
  }
  for (const MessageId& id : awaits_[connection]) results_.Publish(Failure(ToWire(id), why), /*keep=*/false);
  for (const auto& [number, asker] : questions_[connection]) asker.Fail(why, wire::MAY_HAVE_RUN);
  weight_on_.erase(connection);
  awaits_.erase(connection);
  questions_.erase(connection);
  calls_.OnClosed(connection);
  results_.OnClosed(connection);
}

}  // namespace waybill::core
