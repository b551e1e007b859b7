#include "broker/core/queue/fifo_table.h"

#include <algorithm>
#include <utility>

#include "rpc/wire/limits.h"

namespace waybill::core {
namespace {

constexpr int kNormalLevel = wire::NORMAL - wire::LOW;

int LevelOf(int priority) { return std::clamp<int>(priority, wire::LOW, wire::URGENT) - wire::LOW; }

uint32_t WeightFrom(uint32_t given) { return std::clamp<uint32_t>(given, 1, wire::kMaxTenantWeight); }

}  // namespace

FifoTable::FifoTable(const MemoryBudget& memory, const std::string& queue, QueueCounters& counters,
                     const records::SavedQueue& saved)
    : queue_(queue), counters_(counters), scheduler_(memory) {
  scheduler_.Add(default_, kNormalLevel, "");
  default_.loaded_below = saved.record.head();
  if (saved.record.messages() > 0) default_.backlog.MarkUnread(saved.record.head());
  for (const auto& [number, record] : saved.fifos) {
    Fifo& fifo = Add(number, {record.tenant(), LevelOf(record.priority()), record.method()});
    fifo.first_position = records::FifoBase(number);
    fifo.weight = WeightFrom(record.weight());
    fifo.stored = record.messages();
    fifo.dead = record.dead();
    fifo.has_record = true;
    fifo.loaded_below = std::max(record.head(), fifo.first_position);
    if (fifo.stored > 0) fifo.backlog.MarkUnread(fifo.loaded_below);
    scheduler_.Update(fifo);
  }
  for (uint32_t number = 1; number < by_number_.size(); ++number) {
    if (!by_number_[number]) free_numbers_.push_back(number);
  }
}

const Fifo* FifoTable::Find(uint64_t position) const {
  const uint32_t number = records::FifoOf(position);
  if (number == 0) return &default_;
  const Fifo* fifo = number < by_number_.size() ? by_number_[number].get() : nullptr;
  return fifo != nullptr && position >= fifo->first_position ? fifo : nullptr;
}

bool FifoTable::IsLoadedUpTo(uint64_t position) const {
  const Fifo* fifo = Find(position);
  return fifo == nullptr || position < fifo->frontier();
}

bool FifoTable::AllBacklogsExhausted() const {
  return default_.backlog.exhausted() &&
         std::ranges::all_of(by_label_, [](const auto& entry) { return entry.second->backlog.exhausted(); });
}

FifoTable::Label FifoTable::LabelFor(const wire::Message& envelope, std::string_view method) const {
  Label label{envelope.tenant(), LevelOf(envelope.priority()), method};
  if (by_label_.size() >= kMaxTenantFifos && !by_label_.contains(label)) std::get<0>(label) = "";
  return label;
}

Fifo& FifoTable::Open(const wire::Message& envelope, std::string_view method) {
  const Label label = LabelFor(envelope, method);
  if (label == LabelOf(default_)) return default_;

  const auto found = by_label_.find(label);
  const uint32_t number = found != by_label_.end() ? found->second->number : FreeNumber();
  if (number == 0) return default_;
  Fifo& fifo = found != by_label_.end() ? *found->second : Add(number, label);
  if (!fifo.tenant.empty()) fifo.weight = WeightFrom(envelope.tenant_weight());
  Touch(fifo);
  return fifo;
}

void FifoTable::Ensure(const records::QueuedMessage& message) {
  const uint32_t number = records::FifoOf(message.position());
  if (number == 0 || (number < by_number_.size() && by_number_[number])) return;
  std::erase(free_numbers_, number);
  Touch(Add(number, {message.envelope().tenant(), LevelOf(message.envelope().priority()), ""}));
}

uint32_t FifoTable::FreeNumber() {
  if (free_numbers_.empty())
    return by_number_.size() > records::kMaxFifoNumber
               ? 0
               : std::max<uint32_t>(static_cast<uint32_t>(by_number_.size()), 1);
  const uint32_t number = free_numbers_.back();
  free_numbers_.pop_back();
  return number;
}

// Its positions start above all that any FIFO has had, so none is used twice.
Fifo& FifoTable::Add(uint32_t number, const Label& label) {
  const auto& [tenant, level, method] = label;
  if (!tenant.empty() && !HasTenant(tenant)) ++tenants_;
  if (number >= by_number_.size()) by_number_.resize(number + 1);
  Fifo& fifo = *(by_number_[number] = std::make_unique<Fifo>());
  fifo.number = number;
  fifo.tenant = tenant;
  fifo.last_position = records::FifoBase(number) + counters_.record().last_fifo_sequence();
  fifo.first_position = fifo.last_position + 1;
  scheduler_.Add(fifo, level, std::string(method));
  by_label_.emplace(LabelOf(fifo), &fifo);
  scheduler_.Update(default_);
  return fifo;
}

void FifoTable::Remove(Fifo& fifo) {
  const uint32_t number = fifo.number;
  if (const auto found = by_label_.find(LabelOf(fifo)); found != by_label_.end() && found->second == &fifo) {
    by_label_.erase(found);
    if (!fifo.tenant.empty() && !HasTenant(fifo.tenant)) --tenants_;
  }
  scheduler_.Remove(fifo);
  by_number_[number].reset();
  free_numbers_.push_back(number);
  if (in_use()) return;
  by_number_ = std::vector<std::unique_ptr<Fifo>>();
  free_numbers_ = std::vector<uint32_t>();
}

uint64_t FifoTable::NextPosition(Fifo& fifo) {
  storage::Queue& record = counters_.record();
  const uint64_t position = ++fifo.last_position;
  record.set_last_fifo_sequence(std::max(record.last_fifo_sequence(), records::SequenceOf(position)));
  return position;
}

void FifoTable::Count(uint64_t position, QueueCounters::Category category, bool stored, int sign) {
  Fifo& fifo = Of(position);
  if (fifo.number == 0) return;
  uint64_t& count = category == QueueCounters::Category::kDead ? fifo.dead
                    : stored                                   ? fifo.stored
                                                               : fifo.transient;
  // A count that damage has made too low stops at zero.
  count = sign > 0 ? count + 1 : count - std::min<uint64_t>(count, 1);
  fifo.record_changed |= stored;
  Touch(fifo);
}

void FifoTable::ForgetStoredMessages() {
  for (const auto& [label, fifo] : by_label_) {
    fifo->stored = 0;
    fifo->record_changed = true;
    Touch(*fifo);
  }
}

bool FifoTable::HasTenant(std::string_view tenant) const {
  const auto first = by_label_.lower_bound({tenant, 0, ""});
  return first != by_label_.end() && first->second->tenant == tenant;
}

void FifoTable::ForEachOf(std::string_view tenant, absl::FunctionRef<void(Fifo&)> visit) const {
  for (auto next = by_label_.lower_bound({tenant, 0, ""});
       next != by_label_.end() && next->second->tenant == tenant; ++next) {
    visit(*next->second);
  }
}

uint64_t FifoTable::MessagesOf(std::string_view tenant, std::string_view method) const {
  uint64_t messages = 0;
  ForEachOf(tenant, [&](const Fifo& fifo) {
    if (method.empty() || fifo.group->method == method) messages += fifo.stored + fifo.transient;
  });
  return messages;
}

void FifoTable::WakeTenant(std::string_view tenant) {
  ForEachOf(tenant, [this](Fifo& fifo) { scheduler_.Wake(fifo); });
}

void FifoTable::WakeAll() {
  for (const auto& [label, fifo] : by_label_) scheduler_.Wake(*fifo);
}

void FifoTable::Touch(Fifo& fifo) {
  if (fifo.number != 0 && !std::exchange(fifo.touched, true)) touched_.push_back(&fifo);
}

void FifoTable::Save(Fifo& fifo, uint64_t head, Effects& effects) const {
  const bool had_record = std::exchange(fifo.has_record, fifo.stored + fifo.dead > 0);
  if (!fifo.has_record) {
    if (had_record) effects.Erase(records::FifoKey(queue_, fifo.number));
    return;
  }
  storage::Fifo record;
  record.set_priority(static_cast<wire::Priority>(fifo.group->level + wire::LOW));
  record.set_tenant(fifo.tenant);
  record.set_method(fifo.group->method);
  record.set_weight(fifo.weight);
  record.set_head(head);
  record.set_messages(fifo.stored);
  record.set_dead(fifo.dead);
  effects.Put(records::FifoKey(queue_, fifo.number), record);
}

void FifoTable::PrepareCommit(Effects& effects, absl::FunctionRef<uint64_t(const Fifo&)> head_of) {
  for (Fifo* fifo : std::exchange(touched_, {})) {
    fifo->touched = false;
    if (std::exchange(fifo->record_changed, false)) Save(*fifo, head_of(*fifo), effects);
    if (fifo->stored + fifo->dead + fifo->entries == 0 && !fifo->backlog.is_reading()) Remove(*fifo);
  }
}

}  // namespace waybill::core
