#include "tests/simulation/call.h"

#include "absl/strings/str_cat.h"
#include "rpc/wire/topics.h"

namespace waybill::simulation {

std::string Call::Destination() const {
  switch (path) {
    case Path::kAddress:
      return absl::StrCat(kWork, "@", to);
    case Path::kEvent:
      return wire::kBrokerName;
    case Path::kRouter:
      return absl::StrCat(kSorter, "@", from);
    case Path::kBalancingRoute:
      return kAnyWork;
    case Path::kCopyingRoute:
      break;
  }
  return kAllWork;
}

std::string Call::Payload() const {
  return absl::StrCat(index, std::string(padding, static_cast<char>('a' + (index % 26))));
}

wire::Message Call::ToMessage() const {
  wire::Message message;
  message.set_payload(Payload());
  message.set_correlation(absl::StrCat(index));
  message.set_interest(interest);
  message.set_key(key);
  message.set_delay_ms(delay);
  message.set_ttl_ms(ttl);
  message.set_undoable(undoable);
  message.set_priority(priority);
  message.set_tenant(tenant);
  if (debounced) message.set_debounce_max_ms(100 * delay);
  if (bulk) message.set_method(kBulkMethod);
  if (path == Path::kEvent) message.set_topic("news.today");
  if (needs_new_release) message.set_method(path == Path::kEvent ? kNewEvent : kNewMethod);
  if (needs_new_release && path == Path::kEvent) message.set_topic(kNewTopic);
  if (has_continuation) message.mutable_continuation()->set_method(kContinuationMethod);
  return message;
}

}  // namespace waybill::simulation
