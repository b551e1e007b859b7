#pragma once

#include <string>

#include "google/protobuf/empty.pb.h"
#include "waybill/message_id.h"
#include "waybill/method.h"

namespace waybill {

// An event that the broker has accepted.
struct Published {
  MessageId id{};
  // The applications that get a copy, on all the nodes that the broker knows. With none, it is dropped.
  int subscribers = 0;
};

namespace internal {
std::string EventMethodOf(const google::protobuf::Message& event);
}  // namespace internal

// The method under which typed events of this type arrive: for a retry policy, or a saga's rule.
template <typename Event>
const Method<Event, google::protobuf::Empty>& EventOf() {
  static const std::string name = internal::EventMethodOf(Event::default_instance());
  static const Method<Event, google::protobuf::Empty> event{.name = name, .delivery = Delivery::kPersistent};
  return event;
}

}  // namespace waybill
