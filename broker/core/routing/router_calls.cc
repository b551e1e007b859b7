// How the router passes on a direct call.

#include <optional>
#include <utility>

#include "absl/status/statusor.h"
#include "broker/core/application/application.h"
#include "broker/core/partitions/partitions.h"
#include "broker/core/routing/router.h"

namespace waybill::core {

void Router::TraceCall(const CallKey& caller, wire::Message& message) {
  if (!message.trail().empty()) return deps_.tracer.OnArrived(message);
  if (std::optional<Span> span = deps_.tracer.Begin(message)) deps_.calls.KeepSpan(caller, *std::move(span));
}

void Router::Call(const CallKey& caller, wire::Message&& message) {
  if (deps_.tracer.enabled()) TraceCall(caller, message);
  const Destinations destinations = Route(message, 0);
  if (destinations.size() > 1)
    return deps_.calls.Fail(caller,
                            absl::FailedPreconditionError(
                                "a route sends this to several places, and a direct call has one answer"),
                            wire::DID_NOT_RUN);
  CallAt(destinations[0], caller, std::move(message));
}

void Router::CallAt(Destination destination, const CallKey& caller, wire::Message&& message) {
  const auto refuse = [&](const absl::Status& why) { deps_.calls.Fail(caller, why, wire::DID_NOT_RUN); };
  if (destination.by_key) {
    destination.node = deps_.partitions.AddressCall(destination.application, message);
    if (destination.node.empty())
      return deps_.partitions.HoldCall(destination.application, caller, std::move(message));
  }
  if (!IsHere(destination)) {
    message.set_destination(destination.ToString());
    return deps_.forwarder.Call(caller, destination.node, std::move(message));
  }
  const absl::StatusOr<Application*> application = deps_.applications.Open(destination.application);
  if (!application.ok()) return refuse(application.status());
  if (const absl::Status allowed = (*application)->CheckCaller(message); !allowed.ok())
    return refuse(allowed);
  (*application)->Call(caller, std::move(message));
}

}  // namespace waybill::core
