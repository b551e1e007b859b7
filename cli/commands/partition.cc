#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "cli/values.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/names.h"
#include "view/json.h"
#include "view/text.h"
#include "waybill/admin.h"

namespace waybill::cli::partition_command {
namespace {

absl::StatusOr<uint32_t> ReadPartition(std::string_view text) {
  uint32_t number = 0;
  if (absl::SimpleAtoi(wire::Absl(text), &number)) return number;
  return absl::InvalidArgumentError(wire::Quoted(text) + " is not a whole number from 0 up");
}

constexpr Option<std::string> kPartitioned{"APP", ReadApplication, "A partitioned application"};
constexpr Option<uint32_t> kPartition{"N", ReadPartition, "The partition's number, from 0"};
constexpr Option<std::string> kNewOwner{"NODE", ReadNode, "The node that is to have it"};
constexpr Switch kNoWait{"--no-wait", "Only begin, and leave the rest to the brokers"};

constexpr absl::Duration kOwnerPatience = absl::Seconds(1);

// By partition, the node that it is moving to.
using Moves = std::map<int, std::string>;

admin::Request ListRequest(const Arguments& arguments) {
  admin::Request request;
  request.set_list_partitions(arguments.Get(kPartitioned));
  return Addressed(arguments, std::move(request));
}

// What holds calls or moves up. Only a partition's owner knows how far its move has got, so it asks those.
std::set<std::string> Delays(const Arguments& arguments, const Admin& admin, const admin::Response& listed) {
  std::set<std::string> delays(listed.warnings().begin(), listed.warnings().end());
  if (!listed.partition_map().waiting_for().empty()) delays.insert(listed.partition_map().waiting_for());
  std::set<std::string> owners;
  for (const admin::PartitionMap::Partition& partition : listed.partition_map().partitions()) {
    if (!partition.moving_to().empty()) owners.insert(partition.owner());
  }
  admin::Request request = ListRequest(arguments);
  for (const std::string& owner : owners) {
    request.set_node(owner);
    const absl::StatusOr<admin::Response> response = admin.Ask(request, kOwnerPatience);
    if (response.ok()) delays.insert(response->warnings().begin(), response->warnings().end());
    if (absl::IsDeadlineExceeded(response.status()))
      delays.insert(absl::StrCat("node \"", owner, "\" did not say how far its moves have got"));
  }
  return delays;
}

void NoteLostAndLeaving(const admin::PartitionMap& map) {
  if (std::ranges::any_of(map.partitions(), &admin::PartitionMap::Partition::lost))
    Note("the calls of a lost partition wait for a newer backup, or for `waybill partition accept-loss`");
  for (const admin::PartitionMap::LeavingNode& leaving : map.leaving()) {
    Note(absl::StrCat("node \"", leaving.node(), "\" ",
                      leaving.waiting_for().empty() ? "is no longer needed for this application"
                                                    : "must keep running: " + leaving.waiting_for()));
  }
}

absl::Status List(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const Admin admin(*client);
  const absl::StatusOr<admin::Response> response = admin.Ask(ListRequest(arguments));
  if (!response.ok()) return response.status();
  const admin::PartitionMap& map = response->partition_map();
  if (map.partitions().empty())
    return absl::FailedPreconditionError("the application has no partitions yet: " + map.waiting_for());
  std::vector<Row> rows{{"PARTITION", "NODE", "EPOCH", "MOVING TO"}};
  for (int number = 0; number < map.partitions_size(); ++number) {
    const admin::PartitionMap::Partition& partition = map.partitions(number);
    rows.push_back({absl::StrCat(number), partition.owner() + (partition.lost() ? " (lost)" : ""),
                    absl::StrCat(partition.epoch()), partition.moving_to()});
    view::JsonObject json;
    json.Number("partition", number).Text("node", partition.owner()).Number("epoch", partition.epoch());
    if (!partition.moving_to().empty()) json.Text("moving_to", partition.moving_to());
    if (partition.lost()) json.Flag("lost", true);
    if (arguments.Has(kJson)) Print(json.ToString());
  }
  if (!arguments.Has(kJson)) PrintTable(std::move(rows));
  for (const std::string& delay : Delays(arguments, admin, *response)) Note(delay);
  NoteLostAndLeaving(map);
  return absl::OkStatus();
}

// Says what the moves wait for once none has ended for a while, and then each time that changes.
class DelayNotes {
 public:
  void OnProgress() { next_ = absl::Now() + kPatience; }
  bool is_due() const { return absl::Now() >= next_; }

  void Show(std::set<std::string> delays, size_t moves) {
    if (std::exchange(moves_, moves) != moves)
      Note("waiting for " + view::Counted(moves, "partition") + " to move");
    for (const std::string& delay : delays) {
      if (!shown_.contains(delay)) Note(delay);
    }
    shown_ = std::move(delays);
    next_ = absl::Now() + absl::Seconds(1);
  }

 private:
  static constexpr absl::Duration kPatience = absl::Seconds(3);

  absl::Time next_ = absl::Now() + kPatience;
  size_t moves_ = 0;
  std::set<std::string> shown_;
};

absl::Status StillMoving(const Arguments& arguments, size_t moves) {
  const absl::Status error = absl::DeadlineExceededError(absl::StrCat(
      "stopped waiting at --timeout, with ", view::Counted(moves, "partition"), " still to move"));
  return WithAdvice(
      WithUnknownOutcome(error),
      "the brokers go on with the move; see: waybill partition list " + arguments.Get(kPartitioned));
}

// Whether the node answers that it still has the partition, and is not moving it to `to`.
bool OwnerDeniesMove(const Arguments& arguments, const Admin& admin, const std::string& owner, int number,
                     const std::string& to) {
  admin::Request request = ListRequest(arguments);
  request.set_node(owner);
  const absl::StatusOr<admin::Response> response = admin.Ask(request, kOwnerPatience);
  if (!response.ok() || response->partition_map().partitions_size() <= number) return false;
  const admin::PartitionMap::Partition& partition = response->partition_map().partitions(number);
  return partition.owner() == owner && owner != to && partition.moving_to() != to;
}

// An owner advertises a move soon after it has been asked. If none shows for long, one of the nodes has
// refused it, or another admin has changed it. An owner's denial counts sooner only if the request is known
// to have reached it.
absl::Status AwaitMoves(const Arguments& arguments, const Admin& admin, Moves moves, bool has_reached_owner) {
  constexpr absl::Duration kPollInterval = absl::Milliseconds(100);
  constexpr absl::Duration kUsualAdvertDelay = absl::Seconds(2);
  constexpr absl::Duration kLongestAdvertDelay = absl::Seconds(30);
  absl::Time last_seen = absl::Now();
  const absl::Time deadline = last_seen + arguments.Find(kTimeout).value_or(absl::InfiniteDuration());
  DelayNotes notes;
  while (!moves.empty()) {
    absl::SleepFor(kPollInterval);
    const absl::StatusOr<admin::Response> response = admin.Ask(ListRequest(arguments));
    if (!response.ok()) return CallError(response.status());
    const auto& partitions = response->partition_map().partitions();
    if (partitions.size() <= moves.rbegin()->first)
      return absl::FailedPreconditionError("the node has lost its map");
    const size_t ended = std::erase_if(moves, [&](const auto& move) {
      return partitions[move.first].owner() == move.second && partitions[move.first].moving_to().empty();
    });
    if (ended > 0 || std::ranges::any_of(moves, [&](const auto& move) {
          return partitions[move.first].moving_to() == move.second;
        }))
      last_seen = absl::Now();
    if (moves.empty()) break;
    const absl::Duration unseen = absl::Now() - last_seen;
    if (const auto& [number, to] = *moves.begin();
        unseen >= kLongestAdvertDelay ||
        (has_reached_owner && unseen >= kUsualAdvertDelay &&
         OwnerDeniesMove(arguments, admin, partitions[number].owner(), number, to))) {
      return absl::AbortedError(absl::StrCat("partition ", number, " is not moving to node \"", to,
                                             "\": another move has come first, or the log of node \"",
                                             partitions[number].owner(), "\" has a refusal"));
    }
    if (ended > 0) notes.OnProgress();
    const bool is_late = absl::Now() >= deadline;
    if (is_late || notes.is_due()) notes.Show(Delays(arguments, admin, *response), moves.size());
    if (is_late) return StillMoving(arguments, moves.size());
  }
  return absl::OkStatus();
}

// `only` is the one partition to wait for, or -1.
absl::Status BeginMoves(const Arguments& arguments, admin::Request request, int64_t only) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const Admin admin(*client);
  const absl::StatusOr<admin::Response> response = admin.Ask(Addressed(arguments, std::move(request)));
  if (!response.ok()) return CallError(response.status());
  Moves moves;
  for (int number = 0; number < response->partition_map().partitions_size(); ++number) {
    const std::string& to = response->partition_map().partitions(number).moving_to();
    if (!to.empty() && (only < 0 || only == number)) moves[number] = to;
  }
  // The owner has answered, so this is certain.
  if (only >= 0 && moves.empty() && response->affected() > 0) {
    Print(arguments.Has(kJson) ? view::JsonObject().Number("called_off", 1).ToString()
                               : absl::StrCat("called off the move of partition ", only));
    return absl::OkStatus();
  }
  if (!arguments.Has(kNoWait)) {
    if (absl::Status moved = AwaitMoves(arguments, admin, moves, /*has_reached_owner=*/only >= 0);
        !moved.ok())
      return moved;
  }
  const char* verb = arguments.Has(kNoWait) ? "moving" : "moved";
  Print(arguments.Has(kJson)
            ? view::JsonObject().Number(verb, moves.size()).ToString()
            : absl::StrCat(verb, " ", moves.size(), moves.size() == 1 ? " partition" : " partitions"));
  return absl::OkStatus();
}

absl::Status Move(const Arguments& arguments) {
  admin::Request request;
  request.mutable_move_partition()->set_application(arguments.Get(kPartitioned));
  request.mutable_move_partition()->set_partition(arguments.Get(kPartition));
  request.mutable_move_partition()->set_node(arguments.Get(kNewOwner));
  return BeginMoves(arguments, std::move(request), arguments.Get(kPartition));
}

absl::Status Balance(const Arguments& arguments) {
  admin::Request request;
  request.set_balance_partitions(arguments.Get(kPartitioned));
  return BeginMoves(arguments, std::move(request), -1);
}

absl::Status AcceptLoss(const Arguments& arguments) {
  const absl::StatusOr<admin::Response> listed = Query(arguments, ListRequest(arguments));
  if (!listed.ok()) return listed.status();
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  uint64_t accepted = 0;
  for (int number = 0; number < listed->partition_map().partitions_size(); ++number) {
    const admin::PartitionMap::Partition& partition = listed->partition_map().partitions(number);
    if (!partition.lost()) continue;
    admin::Request request;
    admin::PartitionMove& move = *request.mutable_move_partition();
    move.set_application(arguments.Get(kPartitioned));
    move.set_partition(static_cast<uint32_t>(number));
    move.set_node(partition.owner());
    move.set_accept_loss(true);
    const absl::StatusOr<admin::Response> response =
        Admin(*client).Ask(Addressed(arguments, std::move(request)));
    if (!response.ok()) return CallError(wire::AfterPartialChange(response.status(), accepted));
    ++accepted;
  }
  Print(arguments.Has(kJson) ? view::JsonObject().Number("accepted", accepted).ToString()
                             : "accepted the loss of " + view::Counted(accepted, "partition"));
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "partition",
          .summary = "List an application's partitions, or move them between nodes",
          .examples = {"waybill partition list Stock", "waybill partition balance Stock"},
          .subcommands = {
              {.name = "list",
               .summary = "Show which node has each partition",
               .examples = {"waybill partition list Stock"},
               .parameters = WithAdminFlags({Required(kPartitioned)}),
               .run = List},
              {.name = "move",
               .summary = "Move one partition with all that its keys have, and wait for the end",
               .examples = {"waybill partition move Stock 3 b"},
               .parameters = WithAdminFlags(
                   {Required(kPartitioned), Required(kPartition), Required(kNewOwner), kNoWait}),
               .run = Move},
              {.name = "balance",
               .summary = "Give each of the application's nodes an equal share, and wait for the end",
               .examples = {"waybill partition balance Stock"},
               .parameters = WithAdminFlags({Required(kPartitioned), kNoWait}),
               .run = Balance},
              {.name = "accept-loss",
               .summary = "Run the lost partitions again, without the state that their owners lack",
               .examples = {"waybill partition accept-loss Stock"},
               .parameters = WithAdminFlags({Required(kPartitioned)}),
               .run = AcceptLoss},
          }};
}

}  // namespace waybill::cli::partition_command
