#include "waybill/transactional_router.h"

#include <algorithm>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/host/host.h"
#include "rpc/wire/status.h"
#include "rpc/wire/utf8.h"

namespace waybill {
namespace {

constexpr int kMaxBatchSize = 10'000;

using Picked = absl::StatusOr<std::vector<Address>>;

Picked PickChecked(absl::FunctionRef<std::vector<Address>()> pick) {
  std::vector<Address> destinations;
  try {
    destinations = pick();
  } catch (const std::exception& exception) {
    return absl::UnknownError(absl::StrCat("the routing function threw: ", exception.what()));
  } catch (...) {
    return absl::UnknownError("the routing function threw");
  }
  if (destinations.empty()) return absl::NotFoundError("the routing function picked no destination");
  if (destinations.size() > wire::kMaxMoveDestinations) {
    return absl::InvalidArgumentError(
        absl::StrCat("a router may pick at most ", wire::kMaxMoveDestinations, " destinations"));
  }
  for (const Address& destination : destinations) {
    if (absl::Status valid = destination.Check(); !valid.ok()) return valid;
  }
  return destinations;
}

void FillMove(const RoutedMessage& message, const TransactionalRouter::Route& route,
              const RouterOptions& options, size_t max_error_bytes, wire::Outcome::Move& move) {
  Picked picked = PickChecked([&] { return route(message); });
  const absl::Status why = picked.status();
  if (!picked.ok() && options.on_bad_message)
    picked = PickChecked([&] { return options.on_bad_message(message, why); });
  if (!picked.ok()) {
    wire::Status& error = *move.mutable_error() = wire::Encode(why, wire::DID_NOT_RUN);
    error.mutable_message()->resize(wire::TruncateUtf8(error.message(), max_error_bytes).size());
    return;
  }
  for (const Address& destination : *picked) {
    if (std::ranges::count(move.destinations(), destination.ToString()) == 0)
      move.add_destinations(destination.ToString());
  }
}

}  // namespace

TransactionalRouter::TransactionalRouter(std::string application, Route route, RouterOptions options)
    : application_(std::move(application), options.client) {
  application_.router_serve_ = [route = std::move(route),
                                options = std::move(options)](internal::Host& host) {
    if (options.batch_size < 1 || options.batch_size > kMaxBatchSize) {
      return absl::InvalidArgumentError(
          absl::StrCat("a router's batch size must be from 1 to ", kMaxBatchSize));
    }
    wire::Offer offer;
    offer.set_takes_anything(true);
    offer.set_router_batch(options.batch_size);
    return host.Serve(
        std::move(offer), [route, options](const std::shared_ptr<internal::Invocation>& invocation) {
          auto outcome = std::make_unique<wire::Outcome>();
          // An outcome over the size of a frame would end the connection, and the batch would come again.
          const size_t max_error_bytes = wire::kOutcomeSlackBytes / invocation->messages().size();
          for (const wire::Message& message : invocation->messages()) {
            const Context::Envelope envelope = internal::EnvelopeOf(message, invocation->attempt());
            FillMove({envelope, message.payload()}, route, options, max_error_bytes, *outcome->add_moves());
          }
          invocation->FinishWith(std::move(outcome));
        });
  };
}

}  // namespace waybill
