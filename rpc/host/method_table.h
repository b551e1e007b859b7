#pragma once

#include <deque>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/descriptor.pb.h"
#include "rpc/host/invocation.h"
#include "rpc/host/stream_handlers.h"
#include "rpc/host/workflow_host.h"
#include "waybill/client_options.h"
#include "waybill/service.h"

namespace waybill::internal {

// The methods that one instance hosts: it makes their offer, and dispatches each call to its handler.
class MethodTable {
 public:
  explicit MethodTable(const ClientOptions& options) : workflows_(options.workflow_cache_bytes) {}

  // `service` must outlive the table.
  absl::Status Add(const ServiceTable& service);

  absl::StatusOr<wire::Offer> MakeOffer(
      const std::map<std::string, RetryPolicy>& retries,
      const std::vector<std::pair<std::string, std::string>>& subscriptions) const;
  const wire::Schema& schema() const { return schema_; }
  bool has_workflows() const { return !workflows_.empty(); }

  // Decodes the invocation's requests and calls its handler. Thread-safe.
  void Dispatch(const std::shared_ptr<Invocation>& invocation, StreamHandlers& streams);

 private:
  absl::Status AddHandler(const MethodHandler& handler);
  absl::Status AddWorkflow(const WorkflowDefinition& definition);
  void AddFile(const google::protobuf::FileDescriptor& file);

  absl::flat_hash_map<std::string, const MethodHandler*> handlers_;
  WorkflowHost workflows_;
  // For calls of workflows and signals that come without a Turn.
  std::deque<MethodHandler> refusing_handlers_;
  wire::Schema schema_;
  google::protobuf::FileDescriptorSet files_;
  std::set<const google::protobuf::FileDescriptor*> known_files_;
};

}  // namespace waybill::internal
