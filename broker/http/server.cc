#include "broker/http/server.h"

namespace waybill::http {

absl::StatusOr<std::unique_ptr<Server>> Server::Listen(const std::string& /*address*/,
                                                       const config::Config& /*config*/, Parts /*parts*/) {
  return nullptr;
}

}  // namespace waybill::http
