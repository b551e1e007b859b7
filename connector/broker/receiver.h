#pragma once

#include <memory>
#include <string>

#include "connector/broker/access.h"
#include "connector/message.h"

namespace waybill::connector {

// Takes an application's messages as one of its instances. A typed one comes as JSON if the configured schema
// knows it. A refused one becomes a dead letter.
absl::StatusOr<std::unique_ptr<Source>> OpenReceiver(const BrokerAccess& broker,
                                                     const std::string& application);

}  // namespace waybill::connector
