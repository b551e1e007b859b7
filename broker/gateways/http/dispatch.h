// Starts calls for HTTP requests and answers when they end. No thread waits meanwhile.
#pragma once

#include <functional>
#include <string>

#include "broker/gateways/http/visit.h"

namespace waybill::http {

// A call that has succeeded.
struct Success {
  MessageId id;
  int subscribers = 0;
  // Absent if the call was only accepted.
  const std::string* reply = nullptr;
};

// Runs on a thread that may block, after the visit has ended.
using Render = std::function<Response(const Success&)>;

inline constexpr absl::Duration kDefaultWait = absl::Seconds(30);
inline constexpr absl::Duration kLongestWait = absl::Minutes(5);

// Applies the visit's terms and trace context to a call whose `delivery` and `wants_result` are its method's
// own. Answers the call's error, or 202 if an accepted call has no result in time.
absl::Status Dispatch(Visit& visit, const Address& to, RawCall call, Render render);

// The same for a call that was accepted earlier.
absl::Status Rejoin(Visit& visit, const MessageId& id, absl::Duration patience, Render render);

}  // namespace waybill::http
