#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "broker/core/partitions/partition_context.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Brings about an application's first map.
//
// Each listed node stops the application's keys, and advertises whether it holds anything of them. When all
// have, the first one makes the map. A single holder gets every partition, so nothing has to move. Several
// must not share a key, and then send each partition's owner what they have of it.
class PartitionSurvey {
 public:
  explicit PartitionSurvey(PartitionContext& context) : context_(context) {}

  // These are only for a node without a map.
  void Step(Wakeup& wakeup);
  // Returns false if this node has nothing to say yet.
  bool Describe(wire::PartitionAdvert& advert) const;
  std::string WaitingFor() const;
  void OnSettingsChanged();

  void OnListKeys(const Control& control, const std::string& from);
  void OnKeys(const Control& control, const std::string& from);

 private:
  // The first node's comparison of the holders' keys.
  struct Comparison {
    uint64_t id = 0;
    std::vector<std::string> holders{};
    // The one that is being asked.
    size_t next = 0;
    // From a key's digest to its holder.
    absl::flat_hash_map<uint64_t, size_t> seen{};
  };

  uint64_t Declaration() const;
  bool is_first_node() const { return context_.declared->nodes(0) == context_.self(); }
  // Empty if every listed node is ready.
  std::string FirstMissingNode() const;
  std::string FirstLeaf() const;
  std::vector<std::string> Holders() const;
  void AskForKeys(const std::string& cursor);
  void Refuse(const std::string& why);
  void MakeMap(const std::vector<std::string>& holders);

  PartitionContext& context_;
  // Set once no handler of a key runs here.
  std::optional<bool> has_data_;
  std::optional<Comparison> comparison_;
  // When to start a comparison anew: after a refusal, or if a holder has not answered.
  Millis next_comparison_ = 0;
  std::string refusal_;
};

}  // namespace waybill::core
