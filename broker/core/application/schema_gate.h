#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/application/application_schema.h"
#include "broker/core/application/dispatch_context.h"
#include "broker/core/application/release.h"
#include "broker/core/application/rollout.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/schema/schema_scan.h"
#include "rpc/wire/schema_findings.h"

namespace waybill::core {

// Compares a schema that is not in use with what the node stores and what runs, before an instance with it
// gets any message. Instances with the same schema share one check.
class SchemaGate {
 public:
  struct CheckRequest {
    // Zero for a schema that an operator gives.
    ConnectionId connection = 0;
    // Whether it has only connected again, and so has been admitted before.
    bool is_reconnecting = false;
    bool may_be_refused = true;
    // Gets OK or the refusal, and why the schema is incompatible.
    std::function<void(const absl::Status&, const std::vector<std::string>& reasons)> on_decided{};
    // Is called in place of that after Cancel().
    std::function<void()> on_cancelled{};
  };

  // `save` stores the application's record.
  SchemaGate(DispatchContext& context, const QueueRegistry& queues, const Rollout& rollout,
             ApplicationSchema& schema, std::function<void()> save)
      : context_(context), queues_(queues), rollout_(rollout), schema_(schema), save_(std::move(save)) {}

  // Decides at once where nothing has to be read.
  void Check(const std::shared_ptr<const Release>& release, CheckRequest request);
  // Returns whether that connection was waiting.
  bool Cancel(ConnectionId connection);

 private:
  struct Pending {
    std::shared_ptr<const Release> release;
    std::vector<CheckRequest> requests{};
    std::shared_ptr<SchemaScan> scan{};
    wire::SchemaFindings findings{};
    Millis started = 0;
    // The newest version at the start.
    uint32_t last_version = 0;
    // Those that asked have been let in while the scan goes on.
    bool is_admitted = false;
  };

  // The last one, and how things stood then.
  struct Refusal {
    uint64_t digest = 0;
    absl::Status verdict{};
    std::vector<std::string> reasons{};
    // On the steady clock.
    Millis until = 0;
    uint32_t last_version = 0;
    uint64_t messages = 0;
    uint64_t dead = 0;
    size_t instances = 0;
  };

  bool HasOtherAppearedSince(Millis time) const;
  void RememberRefusal(uint64_t digest, const absl::Status& verdict, const std::vector<std::string>& reasons);
  bool IsStillRefused(uint64_t digest) const;
  bool NeedsCheck(const Release& release, const CheckRequest& request) const;
  bool Refuses(const Pending& pending) const;
  uint32_t LastVersion() const;
  void AllowMethodsOfOthers(const Release& release, SchemaComparison& comparison) const;
  void Start(uint64_t digest);
  void ReadPage(uint64_t digest, const std::string& cursor);
  void OnPage(uint64_t digest, const wire::SchemaFindings& findings, const std::string& cursor);
  void Finish(uint64_t digest);

  DispatchContext& context_;
  const QueueRegistry& queues_;
  const Rollout& rollout_;
  ApplicationSchema& schema_;
  const std::function<void()> save_;
  // By the schema's digest.
  std::map<uint64_t, Pending> pending_;
  std::optional<Refusal> refusal_;
  // When a check last admitted a schema, by the wall clock. That may be a version that has come back.
  Millis last_admitted_at_ = 0;
};

}  // namespace waybill::core
