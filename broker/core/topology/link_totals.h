#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "broker/core/effects.h"
#include "broker/storage/records/keys.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Counts the shipments that have crossed each link. A node that was put back from an old copy of its store
// has received fewer than its neighbour has had confirmed, however often it has restarted since.
class LinkTotals {
 public:
  LinkTotals(Effects& effects, std::map<std::string, wire::LinkTotals> saved)
      : effects_(effects), totals_(std::move(saved)) {}

  const wire::LinkTotals& Of(const std::string& neighbour) const {
    const auto found = totals_.find(neighbour);
    return found == totals_.end() ? wire::LinkTotals::default_instance() : found->second;
  }

  // Each of these only raises the count, and returns whether it has.
  bool RaiseReceived(const std::string& neighbour, uint64_t total) {
    if (total <= Of(neighbour).received()) return false;
    totals_[neighbour].set_received(total);
    return Save(neighbour);
  }
  bool RaiseConfirmed(const std::string& neighbour, uint64_t total) {
    if (total <= Of(neighbour).confirmed()) return false;
    totals_[neighbour].set_confirmed(total);
    return Save(neighbour);
  }

 private:
  bool Save(const std::string& neighbour) {
    effects_.Put(records::Prefix(records::Kind::kLinkTotals, neighbour), Of(neighbour));
    return true;
  }

  Effects& effects_;
  std::map<std::string, wire::LinkTotals> totals_;
};

}  // namespace waybill::core
