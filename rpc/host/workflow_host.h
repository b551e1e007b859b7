#pragma once

#include <cstddef>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "rpc/host/invocation.h"
#include "rpc/host/run_cache.h"
#include "waybill/workflow.h"

namespace waybill::internal {

// The workflows that one instance hosts. It handles the deliveries that have a Turn; workflow.proto describes
// them.
class WorkflowHost {
 public:
  explicit WorkflowHost(size_t cache_bytes) : cache_(cache_bytes) {}

  // `definition` must outlive the host.
  void Add(const WorkflowDefinition& definition);
  bool empty() const { return definitions_.empty(); }
  // Marks a method of an offer, if it is a workflow or a signal.
  void Mark(wire::Offer::Method& offered) const;

  // Finishes the invocation. Thread-safe.
  void Dispatch(Invocation& invocation);

 private:
  absl::flat_hash_map<std::string, const WorkflowDefinition*> definitions_;
  RunCache cache_;
};

}  // namespace waybill::internal
