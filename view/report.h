// Formats the broker's report on one message, as JSON and as text.
#pragma once

#include <string>
#include <string_view>

#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::view {

// "queued", "no_instance" and so on.
std::string StateName(admin::MessageReport::State state);

// "UNAVAILABLE: the printer is busy". Pass it through Printable() for a terminal.
std::string ErrorText(const wire::Status& error);

JsonObject ErrorJson(const wire::Status& error);

// Whether the report is from a queue for another node.
bool IsOnItsWay(const admin::MessageReport& report);

// Returns every field but the payload.
JsonObject ReportJson(const admin::MessageReport& report);

// A departure time of zero is left out.
JsonObject HopJson(std::string_view node, int64_t arrived_at_ms, int64_t departed_at_ms);
JsonObject HeaderJson(std::string_view name, std::string_view value);

// Says where the message is and why it waits, or how it ended. Pass it through Printable() for a terminal.
std::string Whereabouts(const admin::MessageReport& report);

}  // namespace waybill::view
