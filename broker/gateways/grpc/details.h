// An error's details, between gRPC's trailer grpc-status-details-bin and the payloads of an absl::Status.
#pragma once

#include <map>
#include <string>

#include "absl/status/status.h"

namespace waybill::plain_grpc {

// Encoded messages by their type URLs.
using Details = std::map<std::string, std::string>;

// The error's payloads, without Waybill's own.
Details DetailsOf(const absl::Status& error);

// An encoded google.rpc.Status, or nothing if there are no details.
std::string EncodeDetails(absl::StatusCode code, const std::string& text, const Details& details);

// Adds each detail of an encoded google.rpc.Status as a payload, under its type URL. It ignores what does not
// parse, a second detail of one type, and a detail that poses as one of Waybill's own.
absl::Status WithDetails(absl::Status error, const std::string& encoded);

// The error's text as UTF-8, which gRPC requires. A byte that is part of no character is escaped.
std::string TextOf(const absl::Status& error);

// Whether gRPC takes any bytes as this metadata's value. In any other value, it aborts on a byte that is
// not printable ASCII.
inline bool IsBinaryName(const std::string& name) { return name != "-bin" && name.ends_with("-bin"); }

}  // namespace waybill::plain_grpc
