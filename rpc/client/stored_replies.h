#pragma once

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "waybill/client.h"
#include "waybill/stream.h"

namespace waybill::internal {

// Makes a call whose replies are stored, and waits until the broker has accepted it.
absl::StatusOr<MessageId> PostForStoredReplies(const Client& client, const Address& to, RawCall call,
                                               const CallOptions& options);

// A reader of such a call, which gives up after `timeout`. It keeps its client open. If `call` is an error,
// the reader has ended with it.
std::shared_ptr<CallerStream> ReadStoredReplies(const Client& client, const absl::StatusOr<MessageId>& call,
                                                uint64_t after, absl::Duration timeout);

}  // namespace waybill::internal
