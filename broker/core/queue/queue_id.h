#pragma once

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

// What a queue is for, and the name under which it is stored and shown.
struct QueueId {
  static QueueId ForApplication(std::string application) {
    return {storage::Queue::APPLICATION, std::move(application)};
  }
  static QueueId ForOverflow(const std::string& application) {
    return {storage::Queue::OVERFLOW, "overflow/" + application};
  }
  // Transient events have a queue of their own, so that a neighbour without memory for them takes the others.
  static QueueId ForEvents(const std::string& neighbour, wire::Rule rule) {
    return {storage::Queue::EVENTS,
            absl::StrCat("events/", neighbour, rule == wire::TRANSIENT ? "/transient" : ""), neighbour};
  }
  // For a message to an application on another node.
  static QueueId ForRemote(const std::string& application, const std::string& node,
                           const wire::Message& message) {
    if (message.has_partition()) return ForKeyed(application, node);
    if (message.carries_result()) return {storage::Queue::RESULTS, "results/" + node, node};
    if (message.has_request_status()) return {storage::Queue::REPLIES, "replies/" + node, node};
    if (message.key().empty()) return {storage::Queue::REMOTE, absl::StrCat(application, "@", node), node};
    return ForKeyed(application, node);
  }
  static QueueId ForKeyed(const std::string& application, const std::string& node) {
    return {storage::Queue::REMOTE_KEYED, absl::StrCat(application, "@", node, "/keyed"), node};
  }

  bool leaves_node() const {
    return kind != storage::Queue::APPLICATION && kind != storage::Queue::OVERFLOW &&
           kind != storage::Queue::PARTITION;
  }
  // Whether its messages keep to the declared path, and so to their order, while a link on it is down.
  bool is_pinned() const { return kind != storage::Queue::REMOTE && kind != storage::Queue::RESULTS; }

  storage::Queue::Kind kind;
  std::string name;
  // Where its messages go, if they leave this node.
  std::string node{};
};

}  // namespace waybill::core
