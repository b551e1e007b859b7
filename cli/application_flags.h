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

}  // namespace waybill::cli
