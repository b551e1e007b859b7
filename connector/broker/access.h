#pragma once

#include <memory>

#include "waybill/client_options.h"

namespace waybill::view {
class Schema;
}  // namespace waybill::view

namespace waybill::connector {

// How the connector reaches its broker, and what it knows of typed calls.
struct BrokerAccess {
  ClientOptions client{};
  // From the configured .proto files. Null if there are none.
  std::shared_ptr<view::Schema> schema{};
};

}  // namespace waybill::connector
