#include "broker/endpoints/endpoints.h"

namespace waybill::endpoints {

std::unique_ptr<Endpoints> Endpoints::Start(server::Broker& /*broker*/, Log /*log*/) { return nullptr; }

}  // namespace waybill::endpoints
