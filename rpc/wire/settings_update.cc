#include "rpc/wire/settings_update.h"

#include <string>

#include "absl/strings/match.h"
#include "google/protobuf/util/field_mask_util.h"
#include "rpc/wire/names.h"

namespace waybill::wire {

using google::protobuf::util::FieldMaskUtil;

absl::Status CheckUpdate(const admin::ApplicationUpdate& update) {
  if (update.fields().empty()) return absl::InvalidArgumentError("name the settings to change");
  for (const std::string& path : update.fields()) {
    // Protocol Buffers passes over an empty part of a path.
    if (absl::StrContains("." + path + ".", "..") ||
        !FieldMaskUtil::IsValidPath<admin::ApplicationSettings>(path))
      return absl::InvalidArgumentError("an application has no setting " + Quoted(path));
  }
  return absl::OkStatus();
}

admin::ApplicationSettings Updated(admin::ApplicationSettings settings,
                                   const admin::ApplicationUpdate& update) {
  google::protobuf::FieldMask mask;
  *mask.mutable_paths() = update.fields();
  FieldMaskUtil::MergeOptions options;
  options.set_replace_message_fields(true);
  options.set_replace_repeated_fields(true);
  FieldMaskUtil::MergeMessageTo(update.settings(), mask, options, &settings);
  return settings;
}

}  // namespace waybill::wire
