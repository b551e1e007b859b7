#include <memory>
#include <utility>
#include <variant>

#include "broker/gateways/http/event_relay.h"
#include "broker/gateways/http/routes.h"
#include "rpc/client/gateway_feeds.h"
#include "view/events.h"

namespace waybill::http {
namespace {

// An event's type is in its subscribers' schemas, which the watcher may have no right to see.
view::EventDecoder::Schemas AllSchemas(gateway::Gateway& gateway) {
  const core::Account own{.name = core::kOwnAccount, .role = core::Account::Role::kAdmin};
  view::EventDecoder::Schemas schemas;
  if (const auto catalog = gateway.broker().catalog()) {
    for (const auto& [address, hosted] : catalog->hosted) {
      if (auto schema = gateway.SchemaOf(own, address); schema.ok()) schemas.push_back(*std::move(schema));
    }
  }
  return schemas;
}

class WatchRelay final : public EventRelay {
 public:
  WatchRelay(const RequestContext& context, std::shared_ptr<EventStream> stream)
      : EventRelay(context, "watches", std::move(stream)), gateway_(context.gateway) {}

  absl::Status Start(const std::string& pattern) {
    auto watch = gateway_api::PendingWatch::Start(client(), pattern, Waker());
    if (!watch.ok()) return watch.status();
    watch_ = *std::move(watch);
    events().Start();
    Begin();
    return absl::OkStatus();
  }

 private:
  bool RelayNext() override {
    const absl::StatusOr<Watched> next = watch_->Next(absl::ZeroDuration());
    if (!next.ok()) {
      if (!absl::IsDeadlineExceeded(next.status())) events().Fail(next.status());
      return false;
    }
    if (const auto* gap = std::get_if<WatchGap>(&*next)) {
      events().Send(view::WatchGapJson(*gap), "gap");
      return true;
    }
    if (const auto catalog = gateway_.broker().catalog(); std::exchange(catalog_, catalog) != catalog)
      decoder_.Forget();
    const auto& event = std::get<WatchedEvent>(*next);
    events().Send(view::WatchedEventJson(event, decoder_.Masked(event)));
    return true;
  }

  gateway::Gateway& gateway_;
  std::shared_ptr<const core::Catalog> catalog_;
  view::EventDecoder decoder_{[this] { return AllSchemas(gateway_); }};
  std::unique_ptr<gateway_api::PendingWatch> watch_;
};

}  // namespace

absl::Status WatchEvents(RequestContext& context) {
  const auto stream = EventStream::Open(
      context, EventStream::FormatFor(context.request, EventStream::Format::kServerSentEvents));
  if (!stream.ok()) return stream.status();
  return std::make_shared<WatchRelay>(context, *stream)->Start(context.subject);
}

}  // namespace waybill::http
