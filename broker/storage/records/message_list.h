#pragma once

#include <cstddef>

#include "waybill/storage.pb.h"

namespace waybill::records {

// The most messages in a segment or a page of the history.
inline constexpr size_t kMaxListedMessages = 1024;

// Replaces each entry that has `repeats` by the messages that it stands for. False if the list is malformed.
bool ExpandRepeats(storage::MessageList& list);

}  // namespace waybill::records
