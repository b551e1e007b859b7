#include "broker/grpc/front.h"

namespace waybill::plain_grpc {

std::unique_ptr<Front> Front::Open(gateway::Gateway& /*gateway*/) { return nullptr; }

}  // namespace waybill::plain_grpc
