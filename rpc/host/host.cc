#include "rpc/host/host.h"

#include <algorithm>
#include <utility>

#include "rpc/common/client_thread.h"
#include "rpc/common/to_wire.h"
#include "rpc/wire/features.h"

namespace waybill::internal {
namespace {

// How long the host waits for the answer to an offer, while it holds the lock that Close() needs. An offer
// without an answer is repeated until it gets one.
constexpr absl::Duration kOfferTimeout = absl::Seconds(5);

wire::Offer RawOffer() {
  wire::Offer offer;
  offer.set_takes_anything(true);
  return offer;
}

}  // namespace

Host::Host(const ClientOptions& options, ControlRequests& control, std::shared_ptr<Flusher> flusher)
    : options_(options),
      control_(control),
      flusher_(std::move(flusher)),
      deliveries_(std::make_shared<DeliveryQueue>(options, flusher_)),
      send_only_(options.send_only) {}

absl::Status Host::Serve(wire::Offer offer, Handler handler) {
  const std::scoped_lock lock(mutex_);
  if (absl::Status closed = deliveries_->closed(); !closed.ok()) return closed;
  if (offer_) return absl::FailedPreconditionError("this client receives messages already");
  offer_ = std::move(offer);
  // The workers' credit goes with the offer, so that the broker can deliver as soon as it has answered.
  deliveries_->AddWorkers(options_.concurrency);
  if (absl::Status offered = SendOffer(kOfferTimeout); !offered.ok()) {
    deliveries_->AddWorkers(-options_.concurrency);
    offer_.reset();
    return offered;
  }
  handler_ = std::move(handler);
  if (options_.run_inline) {
    serves_inline_ = true;
    flusher_->Schedule();
    return absl::OkStatus();
  }
  for (int i = 0; i < options_.concurrency; ++i) workers_.emplace_back([this] { Work(); });
  return absl::OkStatus();
}

absl::Status Host::ServeRaw(RawHandler handler) {
  return Serve(RawOffer(), [handler = std::move(handler)](const std::shared_ptr<Invocation>& invocation) {
    if (invocation->PassInterceptors()) invocation->Finish(handler(*invocation, invocation->payload()));
  });
}

void Host::Work() {
  InitClientThread("wb-handler");
  std::shared_ptr<Invocation> invocation;
  while (std::shared_ptr<Invocation> next =
             deliveries_->NextForWorker(invocation.get(), DeliveryQueue::Wait::kYes)) {
    invocation = std::move(next);
    invocation->Run([&] { handler_(invocation); });
  }
}

bool Host::RunInlineHandlers() {
  // The outcomes of this many are sent, and other clients get their turn, before it goes on.
  constexpr int kMaxAtOnce = 128;
  using Wait = DeliveryQueue::Wait;
  if (!serves_inline_) return false;
  std::shared_ptr<Invocation> invocation;
  for (int left = kMaxAtOnce;; --left) {
    invocation = deliveries_->NextForWorker(invocation.get(), left > 0 ? Wait::kNo : Wait::kNoneWanted);
    if (!invocation) return left == 0;
    invocation->Run([&] { handler_(invocation); });
  }
}

absl::Status Host::BecomeReceiver(absl::Duration timeout) {
  const std::scoped_lock lock(mutex_);
  if (absl::Status closed = deliveries_->closed(); !closed.ok()) return closed;
  if (handler_) return absl::FailedPreconditionError("this client hands its messages to a handler");
  if (send_only_) return absl::FailedPreconditionError("this client is send-only");
  if (offer_) return absl::OkStatus();
  offer_ = RawOffer();
  const absl::Status offered = SendOffer(std::min(timeout, kOfferTimeout));
  if (!offered.ok()) offer_.reset();
  return offered;
}

absl::StatusOr<Received> Host::Receive(absl::Duration timeout) {
  if (on_io_thread) return WaitOnIoThreadError();
  const Clock::time_point deadline = DeadlineIn(timeout);
  if (absl::Status ready = BecomeReceiver(timeout); !ready.ok()) return ready;
  while (true) {
    absl::StatusOr<std::shared_ptr<Invocation>> next = deliveries_->Next(TimeUntil(deadline));
    if (!next.ok()) return next.status();
    Invocation& invocation = **next;
    Obligation obligation(*next);
    if (invocation.PassInterceptors()) {
      return Received(invocation, std::move(invocation.payload()), std::move(obligation));
    }
  }
}

void Host::SetSendOnly(bool send_only) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(send_only_, send_only) != send_only && offer_) SendOffer(kOfferTimeout).IgnoreError();
}

absl::Status Host::SendOffer(absl::Duration timeout) {
  deliveries_->SetAccepting(!send_only_);
  wire::Offer offer = send_only_ ? wire::Offer() : *offer_;
  offer.set_withdrawn(send_only_);
  *offer.mutable_retry() = ToWireRetry(options_.retry);
  wire::ListFeatures(offer);
  return control_.Offer(std::move(offer), timeout);
}

bool Host::Drain(Clock::time_point deadline) {
  {
    const std::scoped_lock lock(mutex_);
    // The answer comes after every direct call that the broker sent here, so none is left behind.
    if (!std::exchange(send_only_, true) && offer_) {
      SendOffer(std::min(TimeUntil(deadline), absl::Seconds(1))).IgnoreError();
    }
  }
  return deliveries_->AwaitEmpty(deadline);
}

void Host::Join() {
  std::vector<std::thread> workers;
  {
    const std::scoped_lock lock(mutex_);
    workers.swap(workers_);
  }
  for (std::thread& worker : workers) worker.join();
  stream_handlers_.Join();
  // The handler may hold a copy of the client, which would keep both alive.
  const std::scoped_lock lock(mutex_);
  handler_ = nullptr;
}

}  // namespace waybill::internal
