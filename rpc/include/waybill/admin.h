#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "waybill/admin.pb.h"
#include "waybill/client.h"
#include "waybill/wire_id.h"

namespace waybill {

// The reports on one message from the nodes that it has passed.
struct Journey {
  struct Unreachable {
    std::string node{};
    absl::Status why{};
  };

  // Never empty. First the nodes that it has left, in order; then wherever it is or has ended, which is
  // several places if it was copied.
  std::vector<admin::MessageReport> reports{};
  std::vector<Unreachable> unreachable{};
};

// The messages that descend from one call, from all nodes.
struct Correlated {
  // In the order of their acceptance. A message has a report from each node that it has passed.
  std::vector<admin::MessageReport> reports{};
  std::vector<Journey::Unreachable> unreachable{};
  // Whether the limit has left any out.
  bool more = false;
};

// Looks into and changes a broker: applications, queues, dead letters, traces. Thread-safe.
// waybill/admin.proto describes each request.
class Admin {
 public:
  explicit Admin(Client client) : client_(std::move(client)) {}

  // OK means that any change is on disk. If the connection is lost meanwhile, the request fails with
  // UNAVAILABLE and may or may not have taken effect.
  absl::StatusOr<admin::Response> Ask(admin::Request request,
                                      std::optional<absl::Duration> timeout = std::nullopt) const;

  // Asks again with each cursor until the work is done or the request's limit of reports is reached,
  // and joins the responses.
  absl::StatusOr<admin::Response> AskAll(admin::Request request) const;

  // Asks each node that the message has passed. NOT_FOUND once it has left their histories.
  absl::StatusOr<Journey> Follow(const MessageId& id) const;
  // The journey's last report: where the message is and why it waits, or what became of it.
  absl::StatusOr<admin::MessageReport> Trace(const MessageId& id) const;
  // Asks every known node. `correlation_id` is what the first caller set, or else that call's id.
  absl::StatusOr<Correlated> FindCorrelated(const std::string& correlation_id, uint32_t limit = 1000) const;

  // In the rest, `node` is the one to ask, if not the broker's own. One of release 0.1 gives UNIMPLEMENTED
  // for a filter that it would ignore.

  // The largest group first.
  absl::StatusOr<std::vector<admin::DeadLetterGroup>> SummarizeDeadLetters(admin::Selection selection = {},
                                                                           std::string node = "") const;
  // These return how many there were. After an error, some may have been retried or dropped.
  absl::StatusOr<uint64_t> RetryDeadLetters(admin::Selection selection, std::string node = "") const;
  absl::StatusOr<uint64_t> DropDeadLetters(admin::Selection selection, std::string node = "") const;

  // With its payload. `application` is needed if the message is a dead letter in several queues.
  absl::StatusOr<admin::MessageReport> GetDeadLetter(const MessageId& id, std::string application = "",
                                                     std::string node = "") const;
  // Gives a letter from GetDeadLetter() another request, and marks it as edited. A key that came from the
  // request's key field follows that field. ABORTED if somebody else has edited it since. The response has
  // the new report, and an `affected` of zero if nothing had to change.
  absl::StatusOr<admin::Response> EditDeadLetter(const admin::MessageReport& letter,
                                                 const google::protobuf::Message& request) const;
  // The same for a raw message.
  absl::StatusOr<admin::Response> EditDeadLetter(const admin::MessageReport& letter,
                                                 std::string payload) const;

  // The keys of an application's sagas that are in this phase.
  absl::StatusOr<std::vector<std::string>> SagasIn(std::string application, std::string phase,
                                                   std::string node = "") const;
  // Takes any number of sagas, and changes up to 1,000 in each commit. After an error, repeat the same
  // change: the sagas that have had it are skipped.
  absl::StatusOr<admin::Response> ChangeSagas(admin::SagaChange change, std::string node = "") const;

  // The runs of workflows; waybill/workflow.proto describes the arguments. Payloads are not masked.

  // All that are selected, or as many as the selection's `limit`.
  absl::StatusOr<std::vector<wire::RunReport>> ListRuns(wire::RunSelection selection,
                                                        std::string node = "") const;
  // The state, the status and any result of the key's latest run. An account that may call the application
  // may ask this.
  absl::StatusOr<wire::RunReport> GetRun(wire::RunSelection selection, const std::string& node = "") const;
  // The same with the run's whole journal.
  absl::StatusOr<wire::ExportedRun> GetJournal(wire::RunSelection selection,
                                               const std::string& node = "") const;
  // As ChangeSagas().
  absl::StatusOr<admin::Response> ChangeRuns(wire::RunChange change, std::string node = "") const;

  // For a partitioned application. The map has no partitions until its nodes have agreed on the first one.
  absl::StatusOr<admin::PartitionMap> ListPartitions(std::string application) const;
  // These only begin the moves, which the brokers then finish by themselves. The map shows them in
  // `moving_to`. Repeating either changes nothing.
  absl::StatusOr<admin::PartitionMap> MovePartition(std::string application, uint32_t partition,
                                                    std::string to) const;
  absl::StatusOr<admin::PartitionMap> BalancePartitions(std::string application) const;

 private:
  Client client_;
};

// Selects the letters of a group that the summary has counted, and none that has failed since. So a retry or
// a drop with it can be repeated without harm.
admin::Selection SelectionOf(const admin::DeadLetterGroup& group);

// "exhausted", "failed", "skipped", "undecodable", "expired" or "unroutable".
std::string_view ReasonName(admin::MessageReport::Reason reason);

}  // namespace waybill
