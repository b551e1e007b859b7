// What the broker says about one message, for programs and for people.
#pragma once

#include <string>
#include <string_view>

#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::view {

// "queued", "no_instance" and so on.
std::string StateName(admin::MessageReport::State state);

// "UNAVAILABLE: the printer is busy". Not yet printable.
std::string ErrorText(const wire::Status& error);

JsonObject ErrorJson(const wire::Status& error);

// Whether the report is from a queue for another node.
bool IsOnItsWay(const admin::MessageReport& report);

// Every field but the payload.
JsonObject ReportJson(const admin::MessageReport& report);

// A departure of zero means none.
JsonObject HopJson(std::string_view node, int64_t arrived_at_ms, int64_t departed_at_ms);
JsonObject HeaderJson(std::string_view name, std::string_view value);

// Where the message is and why it waits, or what became of it. Not yet printable.
std::string Whereabouts(const admin::MessageReport& report);

}  // namespace waybill::view
