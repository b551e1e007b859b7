#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/message.h"

namespace waybill::internal {

// Decodes stored `bytes` into `message`, if `stored_type` is its type's name, one of its former names, or
// empty. Otherwise the fields of one type would be read as those of another. `what` names the bytes in the
// error, after which `message` is empty.
inline absl::Status DecodeStored(const std::string& what, const std::string& stored_type,
                                 const std::string& bytes, const std::vector<std::string>& former_names,
                                 google::protobuf::Message& message) {
  const std::string type(message.GetTypeName());
  if (!stored_type.empty() && stored_type != type && std::ranges::count(former_names, stored_type) == 0) {
    return absl::FailedPreconditionError(
        absl::StrCat(what, " is a ", stored_type, ", not a ", type,
                     "; give each type keys of its own, or list the former name of a renamed type"));
  }
  if (message.ParsePartialFromString(bytes)) return absl::OkStatus();
  message.Clear();
  return absl::FailedPreconditionError(absl::StrCat(what, " cannot be decoded as a ", type));
}

}  // namespace waybill::internal
