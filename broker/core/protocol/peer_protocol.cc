#include "broker/core/protocol/peer_protocol.h"

#include <utility>

#include "broker/core/common/admin_responder.h"
#include "broker/core/common/peer_checks.h"
#include "broker/core/common/trail.h"
#include "broker/core/topology/links.h"
#include "rpc/wire/status.h"

namespace waybill::core {
namespace {

absl::Status OnCall(const PeerProtocol::Deps& deps, const Link& link, wire::Message& call) {
  call.set_rule(wire::DIRECT);
  if (absl::Status valid = CheckPeerMessage(call); !valid.ok()) return valid;
  const CallKey key{link.connection, call.id().stream(), call.id().number()};
  if (deps.calls.Contains(key)) return absl::InvalidArgumentError("two direct calls have the same id");
  call.clear_undoable();
  call.clear_undo();
  call.clear_routed_to();
  RecordArrival(call, deps.settings, deps.now.wall);
  const absl::Status own = CheckLeafOwns(link, call.id());
  own.ok() ? deps.router.Call(key, std::move(call)) : deps.calls.Fail(key, own, wire::DID_NOT_RUN);
  deps.calls.LimitItems(key, link.max_message_bytes);
  return absl::OkStatus();
}

void OnAwait(const PeerProtocol::Deps& deps, const Link& link, const wire::Id& id) {
  const absl::Status own = CheckLeafOwns(link, id);
  if (own.ok()) return deps.forwarder.Await(link.connection, id);
  wire::Result& result = *deps.effects.immediate.To(link.connection).add_results();
  *result.mutable_id() = id;
  *result.mutable_error() = wire::Encode(own, wire::MAY_HAVE_RUN);
}

absl::Status CheckRequest(const Link& link, const admin::Request& request) {
  if (!link.leaf || request.has_schema()) return absl::OkStatus();
  if (request.has_trace() || request.has_cancel())
    return CheckLeafOwns(link, request.has_trace() ? request.trace() : request.cancel());
  if (request.has_cancel_copy()) return CheckLeafOwns(link, request.cancel_copy().id());
  return absl::PermissionDeniedError("node \"" + link.node + "\" is a leaf, and administers no other node");
}

absl::Status OnForwarded(const PeerProtocol::Deps& deps, const Link& link, wire::Frame& frame) {
  for (wire::Message& call : *frame.mutable_calls()) {
    if (absl::Status taken = OnCall(deps, link, call); !taken.ok()) return taken;
  }
  for (wire::StreamPart& part : *frame.mutable_request_parts())
    deps.calls.OnRequestPart(link.connection, std::move(part));
  for (wire::StreamPart& part : *frame.mutable_reply_parts())
    deps.forwarder.OnReplyPart(link, std::move(part));
  for (const wire::Id& id : frame.awaits()) OnAwait(deps, link, id);
  for (const wire::Id& id : frame.abandons()) deps.calls.Abandon({link.connection, id.stream(), id.number()});
  for (wire::Result& result : *frame.mutable_results()) deps.forwarder.OnResult(link, std::move(result));
  for (wire::Answer& answer : *frame.mutable_answers()) deps.forwarder.OnAnswer(link, std::move(answer));
  return absl::OkStatus();
}

absl::Status OnStoredParts(const PeerProtocol::Deps& deps, Link& link, wire::Frame& frame) {
  if (frame.has_roster()) deps.receiver.OnRoster(link, frame.roster());
  for (wire::Advert& advert : *frame.mutable_adverts()) {
    if (absl::Status taken = deps.network.OnAdvert(link, std::move(advert)); !taken.ok()) return taken;
  }
  for (wire::Shipment& shipment : *frame.mutable_shipments()) {
    if (absl::Status taken = deps.receiver.OnShipment(link, shipment); !taken.ok()) return taken;
  }
  for (const wire::Landing& landing : frame.landings()) deps.transits.OnLanding(link, landing);
  return absl::OkStatus();
}

}  // namespace

absl::Status PeerProtocol::OnFrame(ConnectionId connection, wire::Frame& frame) const {
  Links& links = deps_.network.links();
  if (frame.has_goodbye()) {
    links.OnClosed(connection, wire::Decode(frame.goodbye().error()));
    deps_.effects.immediate.To(connection).mutable_goodbye();
    return absl::OkStatus();
  }
  if (frame.has_link_hello()) {
    if (absl::Status greeted = deps_.network.OnHello(connection, frame.link_hello()); !greeted.ok())
      return greeted;
  }
  Link* link = links.FindUp(connection);
  if (link == nullptr) return absl::InvalidArgumentError("the first frame must be a LinkHello");
  if (absl::Status taken = OnStoredParts(deps_, *link, frame); !taken.ok()) return taken;
  if (absl::Status taken = OnForwarded(deps_, *link, frame); !taken.ok()) return taken;
  // Last, since a request may remove this very link.
  const Link from{.node = link->node, .leaf = link->leaf};
  for (wire::Question& question : *frame.mutable_questions()) {
    if (!question.has_requester()) question.mutable_requester()->set_node(from.node);
    const AdminResponder responder(deps_.effects, connection, question.number());
    if (FeedQuestions::Takes(question)) {
      deps_.feeds.FromPeer(from, connection, question, responder);
      continue;
    }
    const absl::Status allowed = CheckRequest(from, question.request());
    allowed.ok() ? deps_.admin.Ask(question, "", responder) : responder.Fail(allowed);
  }
  return absl::OkStatus();
}

}  // namespace waybill::core
