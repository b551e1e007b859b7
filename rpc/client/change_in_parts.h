#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

#include "rpc/wire/admin_requests.h"
#include "waybill/admin.h"

namespace waybill::internal {

// Makes a change of many sagas or runs as several requests that are each within the limits, and joins the
// responses. `items` is the list in `request`.
template <typename Item>
absl::StatusOr<admin::Response> ChangeInParts(const Admin& admin, const admin::Request& request,
                                              google::protobuf::RepeatedPtrField<Item>& items) {
  constexpr size_t kMaxPartBytes = size_t{4} << 20;
  google::protobuf::RepeatedPtrField<Item> pending;
  pending.Swap(&items);
  admin::Response all;
  int max_items = wire::kMaxSelected;
  for (auto next = pending.begin(); next != pending.end(); items.Clear()) {
    for (size_t bytes = 0; next != pending.end() && items.size() < max_items && bytes < kMaxPartBytes;
         ++next) {
      bytes += next->ByteSizeLong();
      *items.Add() = std::move(*next);
    }
    const absl::StatusOr<admin::Response> response = admin.Ask(request);
    if (absl::IsOutOfRange(response.status()) && items.size() > 1) {
      // The keys are on several nodes of a partitioned application.
      max_items = items.size() / 2;
      next -= items.size();
      std::move(items.begin(), items.end(), next);
      continue;
    }
    max_items = std::min(2 * max_items, wire::kMaxSelected);
    if (!response.ok()) return wire::AfterPartialChange(response.status(), all.affected());
    all.set_affected(all.affected() + response->affected());
    all.mutable_skipped_sagas()->MergeFrom(response->skipped_sagas());
    all.mutable_skipped_runs()->MergeFrom(response->skipped_runs());
  }
  return all;
}

}  // namespace waybill::internal
