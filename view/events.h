// Formats what a watcher sees.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "view/json.h"
#include "view/payloads.h"
#include "view/schema.h"
#include "waybill/watch.h"

namespace waybill::view {

// Decodes events and masks their sensitive fields. An event names no receiver, so its type may be in any
// application's schema.
class EventDecoder {
 public:
  using Schemas = std::vector<std::shared_ptr<Schema>>;

  // It calls `load` when it first needs a type.
  explicit EventDecoder(std::function<Schemas()> load) : load_(std::move(load)) {}

  // The payload refers to the event.
  Payload Masked(const WatchedEvent& event);
  // The schemas may have changed.
  void Forget();

 private:
  PayloadDecoder::Type Find(const std::string& name) const;

  const std::function<Schemas()> load_;
  Schemas schemas_;
  std::map<std::string, PayloadDecoder::Type> types_;
};

JsonObject WatchedEventJson(const WatchedEvent& event, const Payload& payload);
JsonObject WatchGapJson(const WatchGap& gap);

}  // namespace waybill::view
