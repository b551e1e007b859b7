#include "broker/core/topology/links.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/notice.h"
#include "rpc/wire/features.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

constexpr Millis kHandshakeTimeout = 10'000;
constexpr Millis kFirstRedial = 50;
constexpr int kMaxRedialDoublings = 6;
constexpr size_t kMaxLinks = 10'000;
// More than twice the longest pause between two dials.
constexpr Millis kRefusalShownFor = 8000;
constexpr size_t kMaxRefusedNodes = 100;

}  // namespace

Links::Links(const Deps& deps, Observer& observer) : Task(deps.scheduler), deps_(deps), observer_(observer) {
  // The configuration does not name a fleet's members, but this node's last profile does.
  if (const auto own = deps_.adverts.profiles().find(deps_.settings.node);
      own != deps_.adverts.profiles().end()) {
    for (const wire::Profile::Link& link : own->second.links()) links_[link.node()].node = link.node();
  }
  ApplyConfig();
}

Link* Links::Find(std::string_view node) {
  const auto found = links_.find(node);
  return found == links_.end() ? nullptr : &found->second;
}

Link* Links::FindUp(std::string_view node) {
  Link* link = Find(node);
  return link != nullptr && link->up() ? link : nullptr;
}

Link* Links::FindUp(ConnectionId connection) {
  const auto found = owners_.find(connection);
  return found != owners_.end() && found->second->connection == connection ? found->second : nullptr;
}

void Links::ApplyConfig() {
  const std::string& self = deps_.settings.node;
  const auto consider = [&](const std::string& name) {
    if (!wire::IsFleet(name)) links_[name].node = name;
  };
  for (const admin::NodeSettings* node : deps_.config.Nodes()) {
    consider(node->name());
    std::ranges::for_each(node->links(), consider);
  }
  for (auto entry = links_.begin(); entry != links_.end();) {
    Link& link = entry->second;
    if (deps_.config.Links(self, link.node)) {
      link.leaf = deps_.config.IsLeaf(link.node);
      const std::string address = deps_.config.AddressOf(link.node);
      if (std::exchange(link.address, address) != address && link.dialling == 0) link.next_step = 0;
      ++entry;
      continue;
    }
    const absl::Status why =
        absl::FailedPreconditionError(absl::StrCat("node \"", self, "\" has removed the link"));
    Close(link.dialling, why);
    Close(link.connection, why);
    entry = links_.erase(entry);
  }
  Schedule();
}

void Links::Reconnect() {
  const absl::Status why = absl::AbortedError("the settings have changed");
  for (auto& [node, link] : links_) {
    Close(link.dialling, why);
    Close(link.connection, why);
  }
}

bool Links::Forget(const std::string& node) {
  const Link* link = Find(node);
  if (link == nullptr || link->up() || link->dialling != 0 ||
      deps_.config.LinksByName(deps_.settings.node, node))
    return false;
  links_.erase(node);
  return true;
}

void Links::Step(Wakeup& wakeup) {
  for (auto& [node, link] : links_) {
    if (link.dialling != 0 && link.next_step <= deps_.now.steady) {
      Close(link.dialling, absl::DeadlineExceededError("no answer to the handshake"));
    }
    if (link.dialling == 0 && (link.up() || link.address.empty())) continue;
    if (link.next_step <= deps_.now.steady) Dial(link);
    wakeup.AtSteady(link.next_step);
  }
}

void Links::Dial(Link& link) {
  link.dialling = deps_.random() | kDialledBit;
  link.next_step = deps_.now.steady + kHandshakeTimeout;
  owners_[link.dialling] = &link;
  deps_.effects.dials.emplace_back(link.dialling, link.address);
  SendHello(link.dialling, link.node);
}

void Links::SendHello(ConnectionId connection, const std::string& to) {
  wire::LinkHello& hello = *deps_.effects.immediate.To(connection).mutable_link_hello();
  hello.set_protocol(wire::kProtocolVersion);
  hello.set_node(deps_.settings.node);
  hello.set_to(to);
  wire::ListFeatures(hello);
  *hello.mutable_totals() = deps_.totals.Of(to);
  hello.set_max_message_bytes(deps_.settings.max_message_bytes);
  for (const auto& [name, advert] : deps_.adverts.all()) {
    wire::Advert& known = *hello.add_known();
    known.set_node(advert.node());
    known.set_subject(advert.subject());
    known.set_version(advert.version());
    known.set_tag(advert.tag());
  }
}

absl::Status Links::CheckHello(ConnectionId connection, const wire::LinkHello& hello) const {
  const std::string& self = deps_.settings.node;
  if (absl::Status valid = wire::CheckName("node", hello.node()); !valid.ok()) return valid;
  if (hello.protocol() == 0) return absl::InvalidArgumentError("the LinkHello names no protocol version");
  if (hello.to() != self) {
    return absl::FailedPreconditionError(
        absl::StrCat("this is node \"", self, "\", not ", wire::Quoted(hello.to())));
  }
  if (const auto owner = owners_.find(connection); owner != owners_.end()) {
    if (owner->second->dialling != connection || owner->second->node != hello.node()) {
      return absl::InvalidArgumentError("an unexpected LinkHello");
    }
  }
  if (!deps_.config.Links(self, hello.node())) {
    return absl::FailedPreconditionError(
        absl::StrCat("node \"", self, "\" declares no link to node \"", hello.node(), "\""));
  }
  if (links_.size() >= kMaxLinks && !links_.contains(hello.node())) {
    return absl::ResourceExhaustedError(
        absl::StrCat("node \"", self, "\" is at its limit of ", kMaxLinks, " links"));
  }
  return absl::OkStatus();
}

void Links::NoteIfUndeclared(const wire::LinkHello& hello) {
  const std::string& self = deps_.settings.node;
  if (hello.to() != self || !wire::CheckName("node", hello.node()).ok() ||
      deps_.config.Links(self, hello.node()))
    return;
  std::erase_if(refused_at_,
                [&](const auto& entry) { return entry.second + kRefusalShownFor < deps_.now.steady; });
  if (refused_at_.size() < kMaxRefusedNodes || refused_at_.contains(hello.node()))
    refused_at_[hello.node()] = deps_.now.steady;
}

std::vector<std::string> Links::RefusedNodes() const {
  std::vector<std::string> nodes;
  for (const auto& [node, at] : refused_at_) {
    if (at + kRefusalShownFor >= deps_.now.steady && !deps_.config.Links(deps_.settings.node, node))
      nodes.push_back(node);
  }
  return nodes;
}

absl::Status Links::OnHello(ConnectionId connection, const wire::LinkHello& hello) {
  if (absl::Status valid = CheckHello(connection, hello); !valid.ok()) {
    NoteIfUndeclared(hello);
    return valid;
  }
  refused_at_.erase(hello.node());
  Link& link = links_[hello.node()];
  link.node = hello.node();
  link.leaf = deps_.config.IsLeaf(link.node);
  const bool dialled = link.dialling == connection;
  // When both dial at once, both keep the connection from the node whose name sorts first.
  if (!dialled && link.dialling != 0 && link.failures == 0 && deps_.settings.node < link.node) {
    return absl::AbortedError("both ends have dialled");
  }
  const absl::Status replaced = absl::AbortedError("a newer connection has replaced this one");
  Close(link.connection, replaced);
  if (!dialled) {
    Close(link.dialling, replaced);
    SendHello(connection, link.node);
  }
  owners_[connection] = &link;
  link.connection = connection;
  link.dialling = 0;
  link.failures = 0;
  link.last_error.clear();
  link.max_message_bytes = hello.max_message_bytes();
  link.takes_streams = wire::HasFeature(hello, wire::kStreamsFeature);
  CompareAdverts(link, hello);
  deps_.effects.Log(Severity::kInfo, absl::StrCat("the link to node \"", link.node, "\" is up"));
  observer_.OnLinkChanged(link, connection);
  return absl::OkStatus();
}

void Links::CompareAdverts(Link& link, const wire::LinkHello& hello) {
  link.unsent.clear();
  for (const auto& [name, advert] : deps_.adverts.all()) link.unsent.insert(link.unsent.end(), name);
  for (const wire::Advert& theirs : hello.known()) {
    const Adverts::Name name{theirs.node(), theirs.subject()};
    const wire::Advert* ours = deps_.adverts.Find(name);
    if (ours != nullptr && !Adverts::IsNewer(*ours, theirs)) link.unsent.erase(name);
  }
}

void Links::Close(ConnectionId connection, const absl::Status& why) {
  if (connection == 0) return;
  deps_.effects.Disconnect(connection, why);
  OnClosed(connection, why);
}

void Links::OnClosed(ConnectionId connection, const absl::Status& why) {
  const auto owner = owners_.extract(connection);
  if (!owner) return;
  Link& link = *owner.mapped();
  const bool was_up = link.connection == connection;
  (was_up ? link.connection : link.dialling) = 0;
  const Millis longest = kFirstRedial << std::min(link.failures, kMaxRedialDoublings);
  link.next_step = deps_.now.steady + longest - static_cast<Millis>(deps_.random() % (longest / 2));
  if (!was_up) ++link.failures;
  const std::string error(why.message());
  if ((std::exchange(link.last_error, error) != error && link.failures <= 1) || was_up) {
    deps_.effects.Log(absl::IsAborted(why) ? Severity::kInfo : Severity::kWarning,
                      absl::StrCat("the link to node \"", link.node, "\" is down: ", wire::Quoted(error)));
  }
  Schedule();
  if (was_up) observer_.OnLinkChanged(link, connection);
}

}  // namespace waybill::core
