// The tables Outbound and Inbound.
#pragma once

#include <memory>

#include "connector/exchange/lines.h"
#include "connector/parcel.h"
#include "connector/tables/access.h"

namespace waybill::connector::exchange {

// Gives the line's unsent rows. A delivered one gets its DateSent; a refused one its ErrorFlag, and a row in
// Log.
absl::StatusOr<std::unique_ptr<Source>> OpenOutbound(const DatabaseAccess& access, const Line& line);

// Makes a row of each parcel. One that is not text in the line's code page goes to Log instead, as Base64.
absl::StatusOr<std::unique_ptr<Sink>> OpenInbound(const DatabaseAccess& access, const Line& line);

}  // namespace waybill::connector::exchange
