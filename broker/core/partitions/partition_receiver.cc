#include "broker/core/partitions/partition_receiver.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/copied_records.h"
#include "broker/core/partitions/partition_map.h"
#include "broker/storage/records/partition_keys.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {
namespace {

// The index of the control's transfer, or -1.
int IndexIn(const google::protobuf::RepeatedPtrField<storage::Partition::Incoming>& transfers,
            const Control& control, const std::string& from) {
  const auto found = std::ranges::find_if(transfers, [&](const storage::Partition::Incoming& incoming) {
    return incoming.from() == from && incoming.transfer() == control.transfer();
  });
  return found == transfers.end() ? -1 : static_cast<int>(found - transfers.begin());
}

}  // namespace

Control::Ready PartitionReceiver::Judge(const Control& control) const {
  const Control::Offer& offer = control.offer();
  const storage::Partition& partition = context_.partition(control.partition());
  Control::Ready ready;
  if (offer.map_id() != context_.record.map_id()) {
    ready.set_refusal("has another map of the application");
  } else if (!context_.Lists(context_.self())) {
    ready.set_refusal("is not among the application's `nodes` in its own file");
  } else if (context_.record.has_foreign_state()) {
    ready.set_refusal("has state or runs of the application from before it joined");
  } else if (offer.max_message_bytes() < wire::kMaxJournalPayloadBytes ||
             context_.deps.settings.max_message_bytes < offer.max_message_bytes()) {
    ready.set_refusal("needs a max_message_size no lower than the owner's, and both at least 2 MiB");
  } else if (offer.paused() && !context_.application().queue().is_paused()) {
    ready.set_refusal("would run its calls, which are paused here; repeat `waybill queue pause`, or resume");
  } else if (offer.epoch() <= partition.epoch() || partition.role() == storage::Partition::ACTIVE) {
    ready.set_refusal("knows of a later owner");
  } else if (partition.role() != storage::Partition::NONE || partition.has_leftovers() || partition.owed()) {
    ready.set_refusal("has not finished with an earlier move");
    ready.set_is_brief(true);
  }
  return ready;
}

void PartitionReceiver::OnOffer(const Control& control, const std::string& from) {
  // An owner that was restored from a backup has forgotten its last transfer.
  if (const storage::Partition& earlier = context_.partition(control.partition());
      earlier.role() == storage::Partition::RECEIVING && earlier.held_epoch() > 1 &&
      earlier.held_epoch() == control.offer().epoch() && Find(control, from) < 0)
    DiscardPartition(context_, control.partition());
  Control answer = context_.NewControl(control.partition(), control.transfer());
  *answer.mutable_ready() = Judge(control);
  context_.Send(from, answer);
  if (!answer.ready().refusal().empty()) return;
  storage::Partition& partition = context_.partition(control.partition());
  partition.set_role(storage::Partition::RECEIVING);
  partition.set_held_epoch(control.offer().epoch());
  partition.clear_incoming();
  storage::Partition::Incoming& incoming = *partition.add_incoming();
  incoming.set_from(from);
  incoming.set_transfer(control.transfer());
  context_.OnChanged();
}

void PartitionReceiver::OnSync(const Control& control, const std::string& from) {
  if (IsOvertaken(control, from)) return;
  // The owner must not give the partition to a node that has lost the transfer with its store.
  if (Find(control, from) < 0) {
    return context_.deps.alarms.Raise(absl::StrCat("this node has lost the move of ",
                                                   context_.Describe(control.partition()), " from node \"",
                                                   from, "\"; call it off by moving it to that node"));
  }
  Control answer = context_.NewControl(control.partition(), control.transfer());
  answer.mutable_ready();
  context_.Send(from, answer);
}

int PartitionReceiver::Find(const Control& control, const std::string& from) const {
  return IndexIn(context_.partition(control.partition()).incoming(), control, from);
}

bool PartitionReceiver::IsOvertaken(const Control& control, const std::string& from) const {
  return IndexIn(context_.partition(control.partition()).overtaken(), control, from) >= 0;
}

void PartitionReceiver::StoreKept(storage::MovedItem::Kept& kept) {
  const PartitionDeps& deps = context_.deps;
  const std::string& key = kept.store_key();
  if (key.starts_with(records::Prefix(records::Kind::kRunResult))) {
    deps.ended_runs.AdoptResult(key, *kept.mutable_value(), kept.age_ms());
  } else if (key.starts_with(records::Prefix(records::Kind::kUndone, context_.name))) {
    deps.undo_records.Adopt(key, *kept.mutable_value(), kept.age_ms());
  }
}

// They need this node's own records, which takes a read. So they are staged, and after a crash the importer
// finds them.
void PartitionReceiver::StoreFirstCalls(uint32_t number, const Control::Part& part) {
  const std::string prefix = records::Prefix(records::Kind::kFirstCall, context_.name);
  std::vector<std::pair<std::string, std::string>> keys;
  for (const storage::MovedItem& item : part.items()) {
    const std::string& key = item.kept().store_key();
    if (!key.starts_with(prefix)) continue;
    keys.emplace_back(StagedFirstCallKey(context_.name, number, key), key);
    context_.deps.effects.Put(keys.back().first, item);
  }
  if (keys.empty()) return;
  using Found =
      std::vector<std::pair<records::StoreValue<storage::MovedItem>, records::StoreValue<storage::Retained>>>;
  context_.deps.effects.ReadThen(
      context_.owner.lifetime(),
      [keys = std::move(keys)](records::Reader& reader) {
        Found found;
        for (const auto& [staged, own] : keys)
          found.emplace_back(reader.Get<storage::MovedItem>(staged), reader.Get<storage::Retained>(own));
        return found;
      },
      [&deps = context_.deps](Found& found) {
        for (auto& [staged, own] : found) {
          if (storage::MovedItem* item = staged.Current(deps.effects.writes))
            AdoptFirstCall(deps, *item->mutable_kept(), own);
          deps.effects.Erase(staged.key());
        }
      });
}

void PartitionReceiver::Store(uint32_t number, storage::MovedItem& item) {
  Effects& effects = context_.deps.effects;
  if (item.has_state()) {
    // Each node numbers the versions of a schema by itself.
    item.mutable_state()->mutable_state()->clear_schema_version();
    return context_.application().WriteState(item.state().key(), item.state().state());
  }
  if (item.has_kept()) return StoreKept(*item.mutable_kept());
  if (item.has_replies()) {
    const storage::MovedItem::Replies& replies = item.replies();
    if (item.has_stream()) return context_.deps.replies.Save(replies.call(), item.stream());
    return context_.deps.replies.Adopt(replies.call(), replies.last_item(), replies.chunk());
  }
  if (item.has_entry())
    return effects.Put(records::JournalKey(item.entry().run(), item.entry().number()), item.entry().entry());
  if (item.has_run() || item.has_message())
    effects.Put(records::StagedKey(context_.name, number, item), item);
}

absl::Status PartitionReceiver::OnPart(Control& control, const std::string& from) {
  // A transfer that was called off has no last part. With one, its sender has been restored since.
  if (IsOvertaken(control, from) && control.part().total() == 0) return absl::OkStatus();
  const uint32_t number = control.partition();
  const int index = Find(control, from);
  if (index < 0) {
    context_.deps.alarms.Raise(
        absl::StrCat("node \"", from, "\" has sent a part of ", context_.Describe(number),
                     " that this node does not expect; was a store wiped or restored?"));
    return absl::OkStatus();
  }
  storage::Partition& partition = context_.partition(number);
  storage::Partition::Incoming& incoming = *partition.mutable_incoming(index);
  if (control.part().number() <= incoming.parts()) return absl::OkStatus();
  if (control.part().number() > incoming.parts() + 1) {
    const std::string gap = absl::StrCat(context_.Describe(number), " lacks a part from node \"", from,
                                         "\"; retry the dead letters on the way here, and then those here");
    context_.deps.alarms.Raise(gap);
    return absl::FailedPreconditionError(gap);
  }
  for (storage::MovedItem& item : *control.mutable_part()->mutable_items()) {
    item.set_from(from);
    Store(number, item);
  }
  StoreFirstCalls(number, control.part());
  incoming.set_parts(control.part().number());
  context_.MarkUnsaved();
  if (control.part().total() == 0) return absl::OkStatus();
  partition.mutable_incoming()->DeleteSubrange(index, 1);
  if (partition.incoming().empty()) partition.set_role(storage::Partition::IMPORTING);
  context_.OnChanged();
  return absl::OkStatus();
}

void PartitionReceiver::OnHandedOver(const Control& control, const std::string& from) {
  storage::Partition& partition = context_.partition(control.partition());
  if (AnnouncesLastPart(control)) {
    if (control.handed_over() == partition.held_epoch())
      context_.fully_sent[control.partition()] = control.handed_over();
    return;
  }
  if (partition.owner() != from || control.handed_over() != partition.epoch() + 1 ||
      partition.role() == storage::Partition::IMPORTING)
    return;
  partition.set_owner(context_.self());
  partition.set_epoch(control.handed_over());
  MarkLost(context_, control.partition());
}

void PartitionReceiver::OnAbort(const Control& control, const std::string& from) {
  storage::Partition& partition = context_.partition(control.partition());
  if (const int index = IndexIn(partition.overtaken(), control, from); index >= 0) {
    partition.mutable_overtaken()->DeleteSubrange(index, 1);
    context_.MarkUnsaved();
  } else if (partition.role() == storage::Partition::RECEIVING && Find(control, from) >= 0) {
    DiscardPartition(context_, control.partition());
  }
}

}  // namespace waybill::core
