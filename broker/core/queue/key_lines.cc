#include "broker/core/queue/key_lines.h"

#include <utility>

namespace waybill::core {
namespace {

constexpr size_t kMaxWaitingInMemory = 256;

}  // namespace

KeyLines::KeyLines(Commons& commons, const std::string& queue,
                   const std::map<std::string, storage::BlockedKey>& saved)
    : commons_(commons), queue_(queue) {
  for (const auto& [key, record] : saved) {
    Line& line = lines_[key];
    line.holder = record.holder();
    line.blocked = record.holder() != 0;
    line.parked = record.parked();
    line.saved = true;
    if (line.parked > 0) line.unread = std::make_unique<Cursor>(records::ParkedPrefix(queue_, key));
    if (!line.blocked) starved_.insert(key);
  }
}

KeyLines::Line* KeyLines::Find(const std::string& key) {
  const auto found = lines_.find(key);
  return found == lines_.end() ? nullptr : &found->second;
}

const KeyLines::Line* KeyLines::Find(const std::string& key) const {
  const auto found = lines_.find(key);
  return found == lines_.end() ? nullptr : &found->second;
}

KeyLines::Place KeyLines::Join(const std::string& key, uint64_t position, bool can_park, bool crowded) {
  Line& line = lines_[key];
  if (line.holder == position) return Place::kHolder;
  if (can_park && line.parked > 0) return Place::kParked;
  if (line.holder == 0) {
    line.holder = position;
    return Place::kHolder;
  }
  if (can_park && (line.blocked || crowded || line.waiting.size() >= kMaxWaitingInMemory))
    return Place::kParked;
  line.waiting.insert(position);
  return Place::kWaiting;
}

void KeyLines::Block(const std::string& key) {
  lines_[key].blocked = true;
  changed_.insert(key);
}

void KeyLines::OnParked(const std::string& key, const std::string& location) {
  Line& line = lines_[key];
  if (!line.unread) {
    line.unread = std::make_unique<Cursor>(records::ParkedPrefix(queue_, key));
    line.unread->SkipTo(std::nullopt);
  }
  line.unread->Note(location);
  ++line.parked;
  changed_.insert(key);
  if (line.holder == 0) starved_.insert(key);
}

void KeyLines::OnUnparked(const std::string& key) {
  --lines_[key].parked;
  changed_.insert(key);
}

void KeyLines::Leave(const std::string& key, uint64_t position) {
  Line* line = Find(key);
  if (line == nullptr) return;
  line->waiting.erase(position);
  if (line->holder != position) return;
  line->holder = 0;
  if (std::exchange(line->blocked, false)) changed_.insert(key);
}

uint64_t KeyLines::Advance(const std::string& key) {
  const auto found = lines_.find(key);
  if (found == lines_.end() || found->second.holder != 0) return 0;
  Line& line = found->second;
  if (!line.waiting.empty()) {
    line.holder = *line.waiting.begin();
    line.waiting.erase(line.waiting.begin());
    return line.holder;
  }
  if (line.parked > 0) {
    starved_.insert(key);
    return 0;
  }
  // A line with a read under way stays until that has finished.
  if (line.unread && !line.unread->can_read() && !line.unread->exhausted()) return 0;
  if (line.saved) commons_.effects.Erase(records::BlockedKeyKey(queue_, key));
  lines_.erase(found);
  return 0;
}

void KeyLines::Seal() {
  for (const std::string& key : std::exchange(changed_, {})) {
    Line* line = Find(key);
    if (line == nullptr) continue;
    if (line->blocked || line->parked > 0) {
      storage::BlockedKey record;
      record.set_holder(line->blocked ? line->holder : 0);
      record.set_parked(line->parked);
      commons_.effects.Put(records::BlockedKeyKey(queue_, key), record);
      line->saved = true;
    } else if (std::exchange(line->saved, false)) {
      commons_.effects.Erase(records::BlockedKeyKey(queue_, key));
    }
  }
}

}  // namespace waybill::core
