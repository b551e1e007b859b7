#pragma once

#include <algorithm>
#include <string_view>

// What a peer can do beyond release 0.1. That release ignores fields that it does not know, so a sender
// checks the list in the peer's handshake, offer or profile before it relies on a new field.
namespace waybill::wire {

// Acts on Message.stores_replies, and answers ReplyWrite and ReplyRead.
inline constexpr std::string_view kStoredRepliesFeature = "stored-replies";
// Acts on Message.undo.
inline constexpr std::string_view kUndoFeature = "undo";
// Understands Frame.acknowledgements and Delivery.next_payloads.
inline constexpr std::string_view kRunsFeature = "runs";
// Understands workflow.proto, and Undo.cancel_only.
inline constexpr std::string_view kWorkflowsFeature = "workflows";
// Understands Message.streaming and StreamPart.
inline constexpr std::string_view kStreamsFeature = "streams";
// Refuses the publishers of events that would pass one of Profile.full_queues.
inline constexpr std::string_view kFullQueuesFeature = "full-queues";

// Adds this release's features to a Hello, Welcome, Offer, LinkHello or Profile.
template <typename Greeting>
void ListFeatures(Greeting& greeting) {
  for (const std::string_view feature : {kUndoFeature, kStoredRepliesFeature, kRunsFeature, kWorkflowsFeature,
                                         kStreamsFeature, kFullQueuesFeature})
    greeting.add_features(feature.data(), feature.size());
}

template <typename Greeting>
bool HasFeature(const Greeting& greeting, std::string_view feature) {
  return std::ranges::find(greeting.features(), feature) != greeting.features().end();
}

}  // namespace waybill::wire
