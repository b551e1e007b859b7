#include "rpc/host/host.h"

#include <algorithm>
#include <utility>

#include "rpc/client/compose.h"
#include "rpc/client/own_thread.h"
#include "rpc/wire/features.h"

namespace waybill::internal {
namespace {

// How long an offer's answer is waited for, under the lock that Close() needs. One that has none by then
// is repeated until it does.
constexpr absl::Duration kOfferPatience = absl::Seconds(5);

wire::Offer RawOffer() {
  wire::Offer offer;
  offer.set_takes_anything(true);
  return offer;
}

}  // namespace

Host::Host(const ClientOptions& options, Questions& questions, std::shared_ptr<transport::Waker> waker)
    : options_(options),
      questions_(questions),
      inbox_(std::make_shared<Inbox>(options, std::move(waker))),
      send_only_(options.send_only) {}

absl::Status Host::Serve(wire::Offer offer, Handler handler) {
  const std::scoped_lock lock(mutex_);
  if (absl::Status closed = inbox_->closed(); !closed.ok()) return closed;
  if (offer_) return absl::FailedPreconditionError("this client receives messages already");
  offer_ = std::move(offer);
  // The workers' credit goes with the offer, so that the broker can deliver as soon as it has answered.
  inbox_->AddWorkers(options_.concurrency);
  if (absl::Status offered = Announce(kOfferPatience); !offered.ok()) {
    inbox_->AddWorkers(-options_.concurrency);
    offer_.reset();
    return offered;
  }
  handler_ = std::move(handler);
  for (int i = 0; i < options_.concurrency; ++i) workers_.emplace_back([this] { Work(); });
  return absl::OkStatus();
}

absl::Status Host::ServeRaw(Client::MessageHandler handler) {
  return Serve(RawOffer(), [handler = std::move(handler)](const std::shared_ptr<Job>& job) {
    if (job->PassInterceptors()) job->Finish(handler(*job, job->messages()[0].payload()));
  });
}

void Host::Work() {
  AdoptThread("wb-handler");
  std::shared_ptr<Job> job;
  while (std::shared_ptr<Job> next = inbox_->NextForWorker(job.get())) {
    job = std::move(next);
    job->Run([&] { handler_(job); });
  }
}

absl::Status Host::BecomeReceiver(absl::Duration timeout) {
  const std::scoped_lock lock(mutex_);
  if (absl::Status closed = inbox_->closed(); !closed.ok()) return closed;
  if (handler_) return absl::FailedPreconditionError("this client hands its messages to a handler");
  if (send_only_) return absl::FailedPreconditionError("this client is send-only");
  if (offer_) return absl::OkStatus();
  offer_ = RawOffer();
  const absl::Status offered = Announce(std::min(timeout, kOfferPatience));
  if (!offered.ok()) offer_.reset();
  return offered;
}

absl::StatusOr<Received> Host::Receive(absl::Duration timeout) {
  const Clock::time_point deadline = DeadlineIn(timeout);
  if (absl::Status ready = BecomeReceiver(timeout); !ready.ok()) return ready;
  while (true) {
    absl::StatusOr<std::shared_ptr<Job>> next = inbox_->Next(TimeUntil(deadline));
    if (!next.ok()) return next.status();
    Job& job = **next;
    Obligation obligation(*next);
    if (job.PassInterceptors()) {
      return Received(job, std::move(*job.messages()[0].mutable_payload()), std::move(obligation));
    }
  }
}

void Host::SetSendOnly(bool send_only) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(send_only_, send_only) != send_only && offer_) Announce(kOfferPatience).IgnoreError();
}

absl::Status Host::Announce(absl::Duration timeout) {
  inbox_->SetHungry(!send_only_);
  wire::Offer offer = send_only_ ? wire::Offer() : *offer_;
  offer.set_withdrawn(send_only_);
  *offer.mutable_retry() = Compose(options_.retry);
  wire::ListFeatures(offer);
  return questions_.Offer(std::move(offer), timeout);
}

bool Host::Drain(Clock::time_point deadline) {
  {
    const std::scoped_lock lock(mutex_);
    // The answer comes after every direct call that the broker sent here, so none is left behind.
    if (!std::exchange(send_only_, true) && offer_) {
      Announce(std::min(TimeUntil(deadline), absl::Seconds(1))).IgnoreError();
    }
  }
  return inbox_->AwaitEmpty(deadline);
}

void Host::Join() {
  std::vector<std::thread> workers;
  {
    const std::scoped_lock lock(mutex_);
    workers.swap(workers_);
  }
  for (std::thread& worker : workers) worker.join();
  // It may hold a copy of the client.
  const std::scoped_lock lock(mutex_);
  handler_ = nullptr;
}

}  // namespace waybill::internal
