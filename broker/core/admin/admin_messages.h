#pragma once

#include <string>

#include "absl/strings/str_cat.h"
#include "broker/core/calls/pending_sends.h"
#include "broker/core/now.h"
#include "broker/core/settings.h"
#include "rpc/wire/saga_messages.h"
#include "waybill/storage.pb.h"

// For requests that have the broker send a message to a saga or a run.
namespace waybill::core {

// Leaves an empty value out.
inline void AddHeader(wire::Message& message, const char* name, const std::string& value) {
  if (value.empty()) return;
  wire::Header& header = *message.add_headers();
  header.set_name(name);
  header.set_value(value);
}

// For an application on this node, whatever routes say.
inline wire::Message ComposeForAdmin(PendingSends& pending_sends, const Settings& settings,
                                     const std::string& application, const std::string& account) {
  wire::Message message = pending_sends.Compose(absl::StrCat(application, "@", settings.node), {});
  message.clear_parent();
  message.clear_correlation();
  message.set_routed(true);
  AddHeader(message, wire::kAdminAccountHeader, account);
  return message;
}

// `earlier` remembers the last time that the same change was made, and may be null.
inline bool IsRepeatedChange(const storage::Retained* earlier, const std::string& request_id, Millis steady) {
  // How long the same change counts as a repeat, if the request has no id.
  constexpr Millis kRepeatWindow = 60'000;
  if (earlier == nullptr) return false;
  return steady <
         (request_id.empty() ? earlier->written_steady_ms() + kRepeatWindow : earlier->until_steady_ms());
}

}  // namespace waybill::core
