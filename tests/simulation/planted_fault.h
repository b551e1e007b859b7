#pragma once

#include <cstdint>

namespace waybill::simulation {

// A fault planted on purpose, to show that the checks notice it. mutations.sh plants others in the core's
// code.
enum class PlantedFault : uint8_t {
  kNone,
  // The disk confirms a commit that a crash then undoes.
  kSkipFsync,
  // One kind of record is never written.
  kForgetClientMarks,
  kForgetLinkMarks,
  kForgetShipments,
  kForgetSegmentStates,
  kForgetState,
  kForgetBlockedKeys,
  kForgetPayloadUses,
  kForgetUndos,
  // The disk reports more room than it has.
  kOverstateFreeSpace,
  // A client numbers a key's messages in one order and sends them in another.
  kReorder,
};

}  // namespace waybill::simulation
