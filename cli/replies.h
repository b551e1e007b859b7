#pragma once

#include "view/payloads.h"
#include "waybill/message_id.h"

namespace waybill::cli {

// Prints a call's id, or with `json` an object that holds it.
void PrintId(const MessageId& id, bool json);
// Prints a reply, or with `json` an object that holds it and the id.
void PrintReply(const MessageId& id, const view::Payload& reply, bool json);

}  // namespace waybill::cli
