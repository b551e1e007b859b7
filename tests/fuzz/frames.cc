// Sequences of frames from clients, a neighbour and a stranger. None may crash the node or damage its store.
#include "tests/fuzz/rig.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  namespace fuzz = waybill::fuzz;
  waybill::store::MemoryStore store;
  fuzz::Rig rig(store);
  for (fuzz::Dice dice(fuzz::TextOf(data, size)); !dice.is_used_up();) rig.Step(dice);
  rig.Settle();
  fuzz::Require(rig.store_status().ok(), rig.store_status().ToString());

  fuzz::Rig restarted(store);
  restarted.Say(fuzz::Rig::kFirst, "questions { number: 2 request { find {} } }");
  fuzz::Require(restarted.store_status().ok(), restarted.store_status().ToString());
  return 0;
}
