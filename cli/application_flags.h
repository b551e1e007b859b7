// The flags of `app add`, which follow broker/config/application_settings.json.
#pragma once

#include <vector>

#include "cli/command.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

// Returns a command's own parameters, and then a flag for each setting.
std::vector<Parameter> WithSettingFlags(std::vector<Parameter> own);

// Returns the settings that those flags give. The name is left empty.
admin::ApplicationSettings SettingsFromFlags(const Arguments& arguments);

// The same with --unset, for a command that changes only the settings that it names.
std::vector<Parameter> WithUpdateFlags(std::vector<Parameter> own);
absl::StatusOr<admin::ApplicationUpdate> UpdateFromFlags(const Arguments& arguments);

}  // namespace waybill::cli
