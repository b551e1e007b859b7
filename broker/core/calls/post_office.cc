#include "broker/core/calls/post_office.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "waybill/address.h"

namespace waybill::core {

void Postmark(wire::Message& message, const Commons& commons, const std::string& source, wire::Rule rule) {
  const Millis now = commons.now.wall;
  message.DiscardUnknownFields();
  message.mutable_id()->set_node(commons.settings.node);
  message.set_source(source);
  message.set_rule(rule);
  message.set_accepted_at_ms(now);
  if (rule == wire::DIRECT) return;
  if (message.delay_ms() > 0) message.set_due_at_ms(now + message.delay_ms());
  if (message.ttl_ms() > 0) message.set_expires_at_ms(now + message.ttl_ms());
  message.clear_delay_ms();
  message.clear_ttl_ms();
}

absl::Status PostOffice::CheckNode(const std::string& destination) const {
  const Address address(destination);
  if (address.node().empty() || address.node() == commons_.settings.node) return absl::OkStatus();
  return absl::NotFoundError(absl::StrCat("no node ", wire::Quoted(address.node()), "; this is node \"",
                                          commons_.settings.node, "\""));
}

absl::StatusOr<Application*> PostOffice::Open(const std::string& destination) {
  if (absl::Status here = CheckNode(destination); !here.ok()) return here;
  return directory_.Open(Address(destination).application());
}

absl::Status PostOffice::CheckSpace(const wire::Message& message) const {
  const Settings& settings = commons_.settings;
  if (message.rule() == wire::TRANSIENT) {
    if (commons_.transient_bytes + wire::Weight(message) <= settings.transient_bytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(absl::StrCat("node \"", settings.node, "\" is at its limit of ",
                                                     settings.transient_bytes,
                                                     " bytes of transient messages"));
  }
  if (commons_.HasDiskFor(message.payload().size())) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrCat("the disk of node \"", settings.node,
                   "\" is nearly full; it takes persistent messages again once more than ",
                   settings.disk_reserve_bytes, " bytes are free (disk_reserve)"));
}

absl::Status PostOffice::Accept(wire::Message& message) {
  const absl::StatusOr<Application*> application = Open(message.destination());
  if (!application.ok()) return application.status();
  absl::Status room = CheckSpace(message);
  room.Update((*application)->CheckRoom(message.payload().size()));
  if (room.ok()) (*application)->queue().Push(std::move(message));
  return room;
}

void PostOffice::Deliver(wire::Message&& message) {
  const absl::StatusOr<Application*> application = Open(message.destination());
  if (application.ok()) return (*application)->queue().Push(std::move(message));
  Queue& queue = directory_.Ensure(Address(message.destination()).application()).queue();
  queue.PushDead(std::move(message), admin::MessageReport::UNROUTABLE,
                 wire::Encode(application.status(), wire::DID_NOT_RUN));
}

void PostOffice::Call(const CallKey& caller, wire::Message&& message) {
  const absl::StatusOr<Application*> application = Open(message.destination());
  if (!application.ok()) return calls_.Fail(caller, application.status(), wire::DID_NOT_RUN);
  (*application)->Call(caller, std::move(message));
}

}  // namespace waybill::core
