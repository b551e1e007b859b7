#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/partitions/partition_deps.h"
#include "broker/core/queue/payload_store.h"
#include "broker/storage/records/startup_state.h"

namespace waybill::core {

class PartitionedApplication;

// The partitioned applications that this node's file declares, or that it has a map of.
class Partitions final : private Network::Observer {
 public:
  using CallHandler = std::function<void(const CallKey&, wire::Message&&)>;

  struct Target {
    std::string node;
    // As Destination::by_key.
    bool by_key = false;
  };

  Partitions(const PartitionDeps& deps, const records::StartupState& saved);
  ~Partitions() override;

  bool empty() const { return applications_.empty(); }
  // Null unless it is partitioned.
  PartitionedApplication* Find(std::string_view application) const;
  // By name.
  std::vector<PartitionedApplication*> All() const;

  // It routes a direct call that has waited for its partition.
  void SetCallHandler(CallHandler handler) { call_handler_ = std::move(handler); }
  void OnSettingsChanged() { ApplySettings(/*may_have_sent=*/true); }
  // Comes last before a commit. Returns whether it has sent anything, which must be in that commit too.
  bool SendChangedState();
  // Follows that, once the commit is complete.
  void NoteWrites();

  // Where a message for this application on this node goes instead. Nothing if it does go there.
  std::optional<Target> TargetOf(const std::string& application, const std::string& node,
                                 const wire::Message& message) const;

  // These are for a message whose Target is `by_key`. See PartitionRouter and PartitionCalls.
  absl::Status CheckRoom(const std::string& application, const wire::Message& message) const;
  void Send(const std::string& application, wire::Message&& envelope, Payload& payload) const;
  std::string AddressCall(const std::string& application, wire::Message& call) const;
  void HoldCall(const std::string& application, const CallKey& caller, wire::Message&& call) const;

  // Whether a neighbour may ship this message to this node. Nothing if that is up to the application's queue.
  std::optional<bool> HasRoomFor(const std::string& application, const wire::Message& message) const;

  // For a message with a mark that is addressed to this node. If this fails, it leaves the message as it is.
  absl::Status OnArrival(const std::string& application, wire::Message& envelope, Payload& payload) const;
  // An undo must start from the node that sent its request, where the sender's key may no longer be.
  void AddressUndo(wire::Message& undo) const;

 private:
  void ApplySettings(bool may_have_sent);
  void OnProfileReceived(const std::string& node) override;
  absl::Status OnControl(const wire::Message& envelope, const Payload& payload) const;

  const PartitionDeps deps_;
  CallHandler call_handler_;
  std::map<std::string, std::unique_ptr<PartitionedApplication>, std::less<>> applications_;
};

}  // namespace waybill::core
