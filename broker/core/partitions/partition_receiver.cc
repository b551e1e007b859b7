#include "broker/core/partitions/partition_receiver.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/partition_keys.h"
#include "broker/storage/records/run_keys.h"
#include "rpc/wire/workflows.h"

namespace waybill::core {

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
  } else if (offer.epoch() <= partition.epoch() || partition.role() == storage::Partition::ACTIVE) {
    ready.set_refusal("knows of a later owner");
  } else if (partition.role() != storage::Partition::NONE || partition.has_leftovers() || partition.owed()) {
    ready.set_refusal("has not finished with an earlier move");
    ready.set_is_brief(true);
  }
  return ready;
}

void PartitionReceiver::OnOffer(const Control& control, const std::string& from) {
  Control answer = context_.NewControl(control.partition(), control.transfer());
  *answer.mutable_ready() = Judge(control);
  context_.Send(from, answer);
  if (!answer.ready().refusal().empty()) return;
  storage::Partition& partition = context_.partition(control.partition());
  partition.set_role(storage::Partition::RECEIVING);
  partition.set_held_epoch(control.offer().epoch());
  storage::Partition::Incoming& incoming = *partition.add_incoming();
  incoming.set_from(from);
  incoming.set_transfer(control.transfer());
  context_.OnChanged();
}

void PartitionReceiver::OnSync(const Control& control, const std::string& from) {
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
  const auto& all = context_.partition(control.partition()).incoming();
  const auto found = std::ranges::find_if(all, [&](const storage::Partition::Incoming& incoming) {
    return incoming.from() == from && incoming.transfer() == control.transfer();
  });
  return found == all.end() ? -1 : static_cast<int>(found - all.begin());
}

void PartitionReceiver::Store(uint32_t number, storage::MovedItem& item) {
  Effects& effects = context_.deps.effects;
  if (item.has_state()) {
    // Each node numbers the versions of a schema by itself.
    item.mutable_state()->mutable_state()->clear_schema_version();
    return context_.application().WriteState(item.state().key(), item.state().state());
  }
  if (item.has_kept()) {
    const std::string& key = item.kept().store_key();
    if (key.starts_with(records::Prefix(records::Kind::kRunResult)))
      context_.deps.ended_runs.AdoptResult(key, *item.mutable_kept()->mutable_value());
    return;
  }
  if (item.has_entry())
    return effects.Put(records::JournalKey(item.entry().run(), item.entry().number()), item.entry().entry());
  effects.Put(records::StagedKey(context_.name, number, item), item);
}

void PartitionReceiver::OnPart(Control& control, const std::string& from) {
  const int index = Find(control, from);
  if (index < 0) {
    return context_.deps.alarms.Raise(
        absl::StrCat("node \"", from, "\" has sent a part of ", context_.Describe(control.partition()),
                     " that this node does not expect; was its store wiped or restored?"));
  }
  for (storage::MovedItem& item : *control.mutable_part()->mutable_items()) {
    item.set_from(from);
    Store(control.partition(), item);
  }
  storage::Partition& partition = context_.partition(control.partition());
  storage::Partition::Incoming& incoming = *partition.mutable_incoming(index);
  incoming.set_parts(incoming.parts() + 1);
  if (control.part().total() != 0) incoming.set_expected_parts(control.part().total());
  context_.MarkUnsaved();
  if (incoming.expected_parts() == 0) return;
  if (incoming.parts() < incoming.expected_parts()) {
    return context_.deps.alarms.Raise(absl::StrCat(context_.Describe(control.partition()),
                                                   " waits for parts from node \"", from,
                                                   "\"; retry the dead letters on the way here"));
  }
  partition.mutable_incoming()->DeleteSubrange(index, 1);
  if (partition.incoming().empty()) partition.set_role(storage::Partition::IMPORTING);
  context_.OnChanged();
}

// A move is called off only while it has sent nothing but state.
void PartitionReceiver::OnAbort(const Control& control, const std::string& from) {
  if (Find(control, from) < 0) return;
  storage::Partition& partition = context_.partition(control.partition());
  partition.clear_incoming();
  partition.clear_wanted_by();
  partition.set_role(storage::Partition::NONE);
  partition.set_has_leftovers(true);
  context_.OnChanged();
}

}  // namespace waybill::core
