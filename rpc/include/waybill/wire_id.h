#pragma once

#include "waybill/message.pb.h"
#include "waybill/message_id.h"

namespace waybill {

// Between MessageId and the form that admin requests and reports use.
wire::Id ToWire(const MessageId& id);
MessageId FromWire(const wire::Id& id);

}  // namespace waybill
