// What a neighbour sends about partitions, among other frames. None may crash the node or damage its store.
#include <string>
#include <utility>

#include "broker/core/partitions/partition_marks.h"
#include "broker/storage/records/keys.h"
#include "tests/fuzz/rig.h"
#include "tests/fuzz/target.h"
#include "waybill/partition.pb.h"

namespace waybill::fuzz {
namespace {

using Control = storage::PartitionControl;

core::Settings PartitionedSettings() {
  core::Settings settings = Rig::SmallLimits();
  settings.max_message_bytes = 2 * core::kMiB;
  admin::ApplicationSettings& application = settings.applications.emplace_back();
  application.set_name("A");
  application.set_partitions(2);
  for (const char* node : {"hub", "local"}) application.add_nodes(node);
  return settings;
}

// Both partitions are the hub's.
void AdvertiseMap(Rig& rig) {
  wire::Profile profile;
  wire::PartitionAdvert& advert = *profile.add_partitions();
  advert.set_application("A");
  advert.set_map_id(1);
  for (int number = 0; number < 2; ++number) {
    admin::PartitionMap::Partition& partition = *advert.mutable_map()->add_partitions();
    partition.set_owner("hub");
    partition.set_epoch(1);
  }
  wire::Frame frame;
  wire::Advert& sent = *frame.add_adverts();
  sent.set_node("hub");
  sent.set_version(1);
  sent.set_content(profile.SerializeAsString());
  rig.Say(Rig::kHub, frame);
}

void ShipControl(Rig& rig, Control control) {
  control.set_application("A");
  wire::Message message;
  message.set_source("waybill");
  message.set_method(core::kPartitionControlMethod);
  message.mutable_partition()->set_control(true);
  message.set_payload(control.SerializeAsString());
  rig.Ship(std::move(message));
}

void OfferPartition(Rig& rig, uint32_t number) {
  Control control;
  control.set_partition(number);
  control.mutable_offer()->set_map_id(1);
  control.mutable_offer()->set_epoch(2);
  control.mutable_offer()->set_max_message_bytes(2 * core::kMiB);
  ShipControl(rig, control);
}

// Most are the next part of a transfer, since chance alone would rarely get that far.
Control InventControl(Dice& dice, uint64_t& parts) {
  Control control;
  if (dice.Below(3) == 0) {
    dice.Fill(control);
    return control;
  }
  Control::Part& part = *control.mutable_part();
  part.set_number(++parts);
  if (dice.Below(4) == 0) part.set_total(parts);
  for (size_t count = dice.Below(4); count > 0; --count) dice.Fill(*part.add_items());
  return control;
}

void ShipMarkedCall(Rig& rig, Dice& dice) {
  wire::Message call;
  call.set_source("B");
  call.set_key(dice.Text());
  call.mutable_partition()->set_epoch(dice.Below(4));
  dice.Fill(call);
  rig.Ship(std::move(call));
}

}  // namespace
}  // namespace waybill::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace fuzz = waybill::fuzz;
  waybill::store::MemoryStore store;
  fuzz::Rig rig(store, fuzz::PartitionedSettings());
  fuzz::AdvertiseMap(rig);
  fuzz::OfferPartition(rig, 0);
  waybill::storage::PartitionedApplication record;
  record.ParseFromString(
      store.Get(waybill::records::Prefix(waybill::records::Kind::kPartitions, "A"))->value_or(""));
  fuzz::Require(!record.partitions().empty() && !record.partitions(0).incoming().empty(),
                "the offer was not accepted");

  uint64_t parts = 0;
  for (fuzz::Dice dice(fuzz::TextOf(data, size)); !dice.is_used_up();) {
    const size_t kind = dice.Below(4);
    if (kind == 0) rig.Step(dice);
    if (kind == 1) fuzz::ShipMarkedCall(rig, dice);
    if (kind > 1) fuzz::ShipControl(rig, fuzz::InventControl(dice, parts));
  }
  rig.Settle();
  fuzz::Require(rig.store_status().ok(), rig.store_status().ToString());

  fuzz::Rig restarted(store, fuzz::PartitionedSettings());
  restarted.Say(fuzz::Rig::kFirst, "questions { number: 2 request { list_partitions: 'A' } }");
  fuzz::Require(restarted.store_status().ok(), restarted.store_status().ToString());
  return 0;
}
