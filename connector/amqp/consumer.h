#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "connector/amqp/server.h"
#include "connector/parcel.h"

namespace waybill::connector::amqp {

// Added to a queue's name, it names the queue for that one's refused messages.
inline constexpr std::string_view kRefusedSuffix = ".refused";

// Takes a queue's messages, and acknowledges each once it is settled. A refused one is first copied to the
// queue for those, with its reason in the header "waybill-error". Fails if the queue is missing.
absl::StatusOr<std::unique_ptr<Source>> OpenConsumer(const Server& server, const std::string& queue);

}  // namespace waybill::connector::amqp
