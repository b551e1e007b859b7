#pragma once

#include <cstdint>
#include <utility>

#include "samples/shipping/cards.h"
#include "shipping.waybill.h"

namespace shipping {

// One program plays three releases of the workflow, so that a deploy can be tried.
enum class Release : uint8_t {
  kFirst,
  // Adds a step, but forgets the runs that have passed that place.
  kCareless,
  // Adds the same step for new runs only.
  kSecond,
};

class ShippingWorkflow : public ShippingSkeleton {
 public:
  ShippingWorkflow(CardProvider cards, Release release) : cards_(std::move(cards)), release_(release) {}

  waybill::Task<Receipt> Ship(waybill::Workflow& flow, Order order) override;

 private:
  bool ChecksCard(waybill::Workflow& flow) const;

  const CardProvider cards_;
  const Release release_;
};

}  // namespace shipping
