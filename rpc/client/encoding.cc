#include "rpc/client/encoding.h"

#include "absl/strings/str_cat.h"

namespace waybill::internal {

absl::StatusOr<std::string> EncodePayload(const google::protobuf::MessageLite& message) {
  if (!message.IsInitialized()) {
    return absl::InvalidArgumentError(
        absl::StrCat(message.GetTypeName(), " lacks required fields: ", message.InitializationErrorString()));
  }
  std::string payload;
  if (!message.SerializePartialToString(&payload)) {
    return absl::InvalidArgumentError(absl::StrCat(message.GetTypeName(), " is too large to encode"));
  }
  return payload;
}

}  // namespace waybill::internal
