#pragma once

#include <string>

#include "waybill/wire_id.h"

namespace waybill::wire {

inline bool SameId(const Id& a, const Id& b) {
  return a.number() == b.number() && a.stream() == b.stream() && a.node() == b.node();
}

inline std::string IdText(const Id& id) { return FromWire(id).ToString(); }

}  // namespace waybill::wire
