#include "tests/simulation/disk.h"

#include "broker/storage/records/keys.h"

namespace waybill::simulation {
namespace {

using records::Kind;

bool IsForgotten(PlantedFault planted, Kind kind) {
  using enum PlantedFault;
  return (planted == kForgetClientMarks && kind == Kind::kMark) ||
         (planted == kForgetLinkMarks && kind == Kind::kLinkMark) ||
         (planted == kForgetShipments && kind == Kind::kShipped) ||
         (planted == kForgetSegmentStates && kind == Kind::kSegmentState) ||
         (planted == kForgetState && kind == Kind::kState) ||
         (planted == kForgetBlockedKeys && kind == Kind::kBlockedKey) ||
         (planted == kForgetPayloadUses && kind == Kind::kPayloadUse) ||
         (planted == kForgetUndos && kind == Kind::kUndone);
}

uint64_t SizeOf(std::string_view key, const std::optional<std::string>& value) {
  constexpr uint64_t kOverhead = 12;
  return kOverhead + key.size() + (value ? value->size() : 0);
}

}  // namespace

uint64_t Disk::Free() const { return *capacity_ - std::min(*capacity_, used_ + foreign_); }

std::optional<uint64_t> Disk::FreeBytes() {
  if (!capacity_) return std::nullopt;
  return planted_ == PlantedFault::kOverstateFreeSpace ? *capacity_ : Free();
}

void Disk::LeaveFree(uint64_t bytes) { foreign_ += Free() - std::min(Free(), bytes); }

absl::Status Disk::Commit(const store::Batch& batch) {
  const bool fails = std::exchange(fail_next_commit_, false);
  if (fails && world_.Chance(50)) return absl::UnavailableError("a simulated write failed");
  store::Batch written = batch;
  std::erase_if(written,
                [&](const auto& change) { return IsForgotten(planted_, records::KindOf(change.first)); });
  if (planted_ == PlantedFault::kSkipFsync) {
    undo_.clear();
    for (const auto& [key, value] : written) undo_[key] = Get(key).value();
  }
  Apply(written);
  if (capacity_ && Free() == 0) model_.Violation(node_ + " has filled its own disk");
  model_.OnCommit(node_, written);
  return fails ? absl::UnavailableError("a simulated write failed, after it took effect") : absl::OkStatus();
}

void Disk::Apply(const store::Batch& batch) {
  for (const auto& [key, value] : batch) {
    if (!capacity_) break;
    if (const std::optional<std::string> old = Get(key).value()) live_ -= SizeOf(key, old);
    if (value) live_ += SizeOf(key, value);
    used_ += SizeOf(key, value);
  }
  MemoryStore::Commit(batch).IgnoreError();
}

void Disk::OnCrash() { Apply(std::exchange(undo_, {})); }

store::Batch Disk::Copy() const {
  store::Batch contents;
  Scan("", "\xff", [&](std::string_view key, std::string_view value) {
    return contents.emplace(key, value).second;
  }).IgnoreError();
  return contents;
}

void Disk::Replace(const store::Batch& contents) {
  store::Batch batch = contents;
  for (const auto& [key, value] : Copy()) batch.try_emplace(key, std::nullopt);
  Apply(batch);
  used_ = live_;
  foreign_ = 0;
}

}  // namespace waybill::simulation
