#include "broker/gateways/endpoints/instance.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "rpc/client/connection.h"
#include "rpc/wire/status.h"
#include "view/text.h"

namespace waybill::endpoints {
namespace {

using core::Severity;
using internal::Connection;
using std::chrono::milliseconds;

constexpr milliseconds kFirstProbePause{50};
constexpr milliseconds kLongestProbePause{2000};
// gRPC's own watch on a connection cannot be cancelled, and would hold up a shutdown.
constexpr milliseconds kConnectionCheck{1000};
constexpr absl::Duration kDrainStep = absl::Milliseconds(100);
constexpr absl::Duration kDefaultTimeout = absl::Seconds(30);
constexpr absl::Duration kOfferPatience = absl::Seconds(5);
constexpr size_t kMaxLogCharacters = 1000;

std::unique_ptr<Courier> CourierFor(const Instance::Settings& settings) {
  return absl::StartsWithIgnoreCase(settings.url, "grpc") ? GrpcCourierFor(settings.url, settings.options)
                                                          : HttpCourierFor(settings.url, settings.options);
}

// The path and the query of a webhook are often its password.
std::string WithoutPath(const std::string& url) {
  return url.substr(0, url.find_first_of("/?#", url.find("://") + 3));
}

// Reflection need not list all that a server has, so only the server can refuse a method.
wire::Offer OfferOfAnything() {
  wire::Offer offer;
  offer.set_takes_anything(true);
  return offer;
}

}  // namespace

Instance::Instance(server::Broker& broker, Settings settings, Endpoints::Log log)
    : broker_(broker),
      settings_(std::move(settings)),
      log_(std::move(log)),
      courier_(CourierFor(settings_)),
      thread_([this] { Run(); }) {}

Instance::~Instance() {
  Retire(Clock::time_point::max());
  thread_.join();
}

void Instance::AwaitFirstProbe(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [this] { return reachable_.has_value(); });
}

void Instance::Retire(Clock::time_point deadline) {
  const std::scoped_lock lock(mutex_);
  retire_by_ = std::min(deadline, retire_by_.value_or(deadline));
  changed_.notify_all();
}

bool Instance::has_retired() const {
  const std::scoped_lock lock(mutex_);
  return has_retired_;
}

std::optional<Instance::Clock::time_point> Instance::retire_by() const {
  const std::scoped_lock lock(mutex_);
  return retire_by_;
}

void Instance::Run() {
  pthread_setname_np(pthread_self(), "wb-endpoint");
  for (milliseconds pause = kFirstProbePause; !retire_by(); pause = std::min(2 * pause, kLongestProbePause)) {
    const absl::Status opened = Open();
    if (!opened.ok() && client_) client_->SetSendOnly(true);
    Note(opened);
    if (opened.ok()) {
      const Clock::time_point since = Clock::now();
      AwaitDoubt();
      // One that passes the probe and then fails at once is tried no more often than one that is down.
      if (Clock::now() - since > kLongestProbePause) pause = kFirstProbePause;
    }
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, pause, [this] { return retire_by_.has_value(); });
    in_doubt_ = false;
  }
  Leave();
}

absl::Status Instance::Open() {
  absl::StatusOr<Contact> contact = courier_->Reach([this] { return retire_by().has_value(); });
  if (!contact.ok()) return contact.status();
  if (retire_by()) return absl::CancelledError();
  if (absl::Status joined = client_ ? absl::OkStatus() : Join(); !joined.ok()) return joined;
  Register(std::move(contact->schema));
  client_->SetSendOnly(false);
  return absl::OkStatus();
}

absl::Status Instance::Join() {
  absl::StatusOr<Client> client =
      broker_.Connect({.application = settings_.application, .description = settings_.url},
                      {.send_only = true, .concurrency = ConcurrencyOf(settings_.options)});
  if (!client.ok()) return client.status();
  client_ = *std::move(client);
  absl::Status serving =
      Connection::Of(*client_).host().Serve(OfferOfAnything(), [this](const auto& job) { Handle(*job); });
  if (!serving.ok()) client_.reset();
  return serving;
}

// The host's own offer has no schema, and so leaves this one standing.
void Instance::Register(absl::StatusOr<wire::Schema> schema) {
  absl::Status status = schema.status();
  if (status.ok()) {
    wire::Offer offer = OfferOfAnything();
    *offer.mutable_schema() = *std::move(schema);
    status = Connection::Of(*client_).questions().Offer(std::move(offer), kOfferPatience);
  }
  const std::string complaint(absl::IsUnimplemented(status) ? "" : status.message());
  if (std::exchange(schema_complaint_, complaint) != complaint && !complaint.empty())
    Log(Severity::kWarning, "gets messages, but its schema cannot be read: " + complaint);
}

void Instance::AwaitDoubt() {
  const auto is_over = [this] { return in_doubt_ || retire_by_; };
  std::unique_lock lock(mutex_);
  if (!courier_->keeps_connection()) return changed_.wait(lock, is_over);
  while (!changed_.wait_for(lock, kConnectionCheck, is_over) && !courier_->IsInDoubt()) {
  }
}

void Instance::Leave() {
  if (client_) {
    // In steps, since the deadline may be brought forward.
    internal::Host& host = Connection::Of(*client_).host();
    while (!host.Drain(internal::DeadlineIn(kDrainStep)) && Clock::now() < *retire_by()) {
    }
    // What is left goes back to the queue, and uses up no attempt.
    client_->Close(absl::ZeroDuration()).IgnoreError();
    client_.reset();
  }
  courier_.reset();
  const std::scoped_lock lock(mutex_);
  has_retired_ = true;
}

void Instance::Handle(internal::Job& job) {
  const uint64_t max_message_bytes = Connection::Of(*client_).host().inbox().max_message_bytes();
  auto outcome = std::make_unique<wire::Outcome>(courier_->Deliver(
      {.message = job.messages()[0],
       .attempt = job.attempt(),
       .timeout = TimeoutOf(job),
       .max_reply_bytes = std::min<uint64_t>(MaxReplyBytesOf(settings_.options), max_message_bytes),
       .give_up = [&job] { return job.cancelled(); }}));
  if (outcome->verdict() == wire::Outcome::UNREACHED) {
    const absl::Status why = wire::Decode(outcome->error());
    // An impatient caller proves nothing about the endpoint, so the probe decides. Otherwise the instance
    // withdraws before the message goes back, and is not offered it again.
    if (!job.cancelled() && !(job.direct() && absl::IsDeadlineExceeded(why))) {
      client_->SetSendOnly(true);
      Note(why);
    }
    const std::scoped_lock lock(mutex_);
    in_doubt_ = true;
    changed_.notify_all();
  }
  job.FinishWith(std::move(outcome));
}

absl::Duration Instance::TimeoutOf(internal::Job& job) const {
  absl::Duration timeout = absl::InfiniteDuration();
  if (const int64_t own = settings_.options.timeout_ms()) timeout = absl::Milliseconds(own);
  if (job.direct()) timeout = std::min(timeout, absl::Milliseconds(job.messages()[0].ttl_ms()));
  if (const Clock::time_point limit = job.standing().limit; limit != Clock::time_point::max()) {
    // Just ahead of the host, which would count an attempt even if the request had never left.
    const absl::Duration left = internal::TimeUntil(limit);
    timeout = std::min(timeout, left - std::min(left / 10, absl::Milliseconds(100)));
  }
  return timeout == absl::InfiniteDuration() ? kDefaultTimeout : timeout;
}

void Instance::Note(const absl::Status& reached) {
  {
    const std::scoped_lock lock(mutex_);
    if (retire_by_ || std::exchange(reachable_, reached.ok()) == reached.ok()) return;
    changed_.notify_all();
  }
  if (reached.ok()) return Log(Severity::kInfo, "is up");
  Log(Severity::kWarning, absl::StrCat("is down: ", reached.message()));
}

void Instance::Log(Severity severity, const std::string& news) const {
  log_(severity, absl::StrCat("endpoint ", WithoutPath(settings_.url), " of ", settings_.application, " ",
                              view::Printable(news, kMaxLogCharacters)));
}

}  // namespace waybill::endpoints
