#include "broker/core/network/peers.h"

#include <utility>

#include "broker/core/network/trail.h"

namespace waybill::core {
namespace {

absl::Status OnCall(const Peers& peers, const Link& link, wire::Message& call) {
  call.set_rule(wire::DIRECT);
  if (absl::Status valid = CheckForeign(call); !valid.ok()) return valid;
  const CallKey key{link.connection, call.id().stream(), call.id().number()};
  if (peers.calls.Contains(key)) return absl::InvalidArgumentError("two direct calls have the same id");
  NoteArrival(call, peers.commons);
  const absl::Status own = CheckSpeaksFor(link, call.id());
  own.ok() ? peers.post.Call(key, std::move(call)) : peers.calls.Fail(key, own, wire::DID_NOT_RUN);
  return absl::OkStatus();
}

void OnAwait(const Peers& peers, const Link& link, const wire::Id& id) {
  const absl::Status own = CheckSpeaksFor(link, id);
  if (own.ok()) return peers.relay.Await(link.connection, id);
  wire::Result& result = *peers.commons.effects.prompt.To(link.connection).add_results();
  *result.mutable_id() = id;
  *result.mutable_error() = wire::Encode(own, wire::MAY_HAVE_RUN);
}

absl::Status CheckRequest(const Link& link, const admin::Request& request) {
  if (!link.leaf || request.has_schema()) return absl::OkStatus();
  if (request.has_trace() || request.has_cancel())
    return CheckSpeaksFor(link, request.has_trace() ? request.trace() : request.cancel());
  return absl::PermissionDeniedError("node \"" + link.node + "\" is a leaf, and administers no other node");
}

absl::Status OnRelayed(const Peers& peers, const Link& link, wire::Frame& frame) {
  for (wire::Message& call : *frame.mutable_calls()) {
    if (absl::Status taken = OnCall(peers, link, call); !taken.ok()) return taken;
  }
  for (const wire::Id& id : frame.awaits()) OnAwait(peers, link, id);
  for (const wire::Id& id : frame.abandons())
    peers.calls.Abandon({link.connection, id.stream(), id.number()});
  for (wire::Result& result : *frame.mutable_results()) peers.relay.OnResult(link, std::move(result));
  for (wire::Answer& answer : *frame.mutable_answers()) peers.relay.OnAnswer(link, std::move(answer));
  return absl::OkStatus();
}

absl::Status OnStored(const Peers& peers, Link& link, wire::Frame& frame) {
  if (frame.has_roster()) peers.dock.OnRoster(link, frame.roster());
  for (wire::Advert& advert : *frame.mutable_adverts()) {
    if (absl::Status taken = peers.network.OnAdvert(link, std::move(advert)); !taken.ok()) return taken;
  }
  for (wire::Shipment& shipment : *frame.mutable_shipments()) {
    if (absl::Status taken = peers.dock.OnShipment(link, shipment); !taken.ok()) return taken;
  }
  for (const wire::Landing& landing : frame.landings()) peers.transits.OnLanding(link, landing);
  return absl::OkStatus();
}

}  // namespace

absl::Status Peers::OnFrame(ConnectionId connection, wire::Frame& frame) const {
  Links& links = network.links();
  if (frame.has_goodbye()) {
    links.OnClosed(connection, wire::Decode(frame.goodbye().error()));
    commons.effects.prompt.To(connection).mutable_goodbye();
    return absl::OkStatus();
  }
  if (frame.has_link_hello()) {
    if (absl::Status greeted = network.OnHello(connection, frame.link_hello()); !greeted.ok()) return greeted;
  }
  Link* link = links.FindUp(connection);
  if (link == nullptr) return absl::InvalidArgumentError("the first frame must be a LinkHello");
  if (absl::Status taken = OnStored(*this, *link, frame); !taken.ok()) return taken;
  if (absl::Status taken = OnRelayed(*this, *link, frame); !taken.ok()) return taken;
  // Last, since a request may remove this very link.
  const Link from{.node = link->node, .leaf = link->leaf};
  for (const wire::Question& question : frame.questions()) {
    const Asker asker(commons.effects, connection, question.number());
    const absl::Status allowed = CheckRequest(from, question.request());
    allowed.ok() ? admin.Ask(question, asker) : asker.Fail(allowed);
  }
  return absl::OkStatus();
}

}  // namespace waybill::core
