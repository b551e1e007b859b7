#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "broker/core/effects.h"

namespace waybill::core {

// Holds back something that a peer has sent until the reads that it needs have finished, and with it all that
// the peer sends later, so that the order stays.
template <typename Item>
class InputBuffer {
 public:
  bool empty() const { return slots_.empty(); }

  // For an item that needs no read, behind some that do.
  void Add(Item item) { slots_.push_back(std::make_shared<Slot>(Slot{std::move(item), true})); }

  // Calls start_reads(item, owner), where `owner` expires with the item. Once those reads have finished,
  // calls `on_ready`, which should take all that is ready.
  template <typename StartReads>
  void AddAndRead(Item item, Effects& effects, StartReads start_reads, std::function<void()> on_ready) {
    const std::shared_ptr<Slot>& slot =
        slots_.emplace_back(std::make_shared<Slot>(Slot{std::move(item), false}));
    start_reads(slot->item, std::weak_ptr<void>(slot));
    effects.AfterReads(slot, [&ready = slot->ready, on_ready = std::move(on_ready)] {
      ready = true;
      on_ready();
    });
  }

  std::optional<Item> TakeReady() {
    if (slots_.empty() || !slots_.front()->ready) return std::nullopt;
    std::optional<Item> item = std::move(slots_.front()->item);
    slots_.pop_front();
    return item;
  }

 private:
  struct Slot {
    Item item;
    bool ready;
  };

  std::deque<std::shared_ptr<Slot>> slots_;
};

}  // namespace waybill::core
