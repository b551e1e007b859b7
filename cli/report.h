// What the broker says about one message, for programs and for people.
#pragma once

#include <string>
#include <string_view>

#include "cli/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

// "queued", "no_instance" and so on.
std::string StateName(admin::MessageReport::State state);

// "UNAVAILABLE: the printer is busy". Not yet printable.
std::string ErrorText(const wire::Status& error);

// Every field but the payload.
JsonObject ReportJson(const admin::MessageReport& report);

JsonObject HeaderJson(std::string_view name, std::string_view value);

// Where the message is and why it waits, or what became of it. Not yet printable.
std::string Whereabouts(const admin::MessageReport& report);

}  // namespace waybill::cli
