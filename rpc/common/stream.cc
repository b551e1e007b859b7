#include "waybill/stream.h"

#include "absl/strings/str_cat.h"
#include "rpc/common/encoding.h"

namespace waybill::internal {

bool StreamEnd::ReadMessage(google::protobuf::MessageLite& item) {
  const std::optional<std::string> encoded = Read();
  if (!encoded) return false;
  if (item.ParsePartialFromString(*encoded) && item.IsInitialized()) return true;
  Fail(absl::InternalError(absl::StrCat("an item of the stream is not a valid ", item.GetTypeName())));
  return false;
}

absl::Status StreamEnd::WriteMessage(const google::protobuf::MessageLite& item) {
  absl::StatusOr<std::string> encoded = EncodePayload(item);
  if (encoded.ok()) return Write(*std::move(encoded));
  Fail(encoded.status());
  return encoded.status();
}

RawResult CallerStream::Finish() {
  CloseWrites();
  while (Read()) {
  }
  return Result();
}

}  // namespace waybill::internal
