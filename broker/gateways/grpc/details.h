// An error's details, between gRPC's trailer grpc-status-details-bin and the payloads of an absl::Status.
#pragma once

#include <string>

#include "absl/status/status.h"

namespace waybill::plain_grpc {

// An encoded google.rpc.Status, or nothing if the error has no payloads but Waybill's own.
std::string EncodeDetails(const absl::Status& error);

// Adds each detail of an encoded google.rpc.Status as a payload, under its type URL. It ignores what does not
// parse, a second detail of one type, and a detail that poses as one of Waybill's own.
absl::Status WithDetails(absl::Status error, const std::string& encoded);

// The error's text as UTF-8, which gRPC requires. If it is not, its bytes beyond ASCII are escaped.
std::string TextOf(const absl::Status& error);

// Whether gRPC takes any bytes as this metadata's value. It aborts on other bytes than printable ASCII if
// not.
inline bool IsBinaryName(const std::string& name) { return name != "-bin" && name.ends_with("-bin"); }

}  // namespace waybill::plain_grpc
