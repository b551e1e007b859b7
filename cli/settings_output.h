// An application's settings as JSON and as text, which follow broker/config/application_settings.json.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/output.h"
#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

view::JsonObject SettingsJson(const admin::ApplicationSettings& settings);

// The headings, and one application's cells, of the settings that have a column in the named table. The cell
// of a setting that is not set is empty.
Row SettingHeadings(std::string_view table);
Row SettingCells(std::string_view table, const admin::ApplicationSettings& settings);

// Returns a row of application, key and value for each setting that is set and has no column, and for each
// that a method overrides.
std::vector<Row> OtherSettingRows(const admin::ApplicationSettings& settings);

// What `before` has and `after` lacks, each as "key value": a setting that is back at its default, or an item
// of a list.
std::vector<std::string> RemovedSettings(const admin::ApplicationSettings& before,
                                         const admin::ApplicationSettings& after);

}  // namespace waybill::cli
