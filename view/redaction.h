// Masks a payload that has to stay an encoded message.
#pragma once

#include <optional>
#include <string>

#include "view/schema.h"

namespace waybill::view {

// Returns the payload without the fields that its JSON would show as "***", or nothing if it is not of this
// type.
std::optional<std::string> WithoutSensitiveFields(Schema& schema, const google::protobuf::Descriptor& type,
                                                  const std::string& payload);

}  // namespace waybill::view
