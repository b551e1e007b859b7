#include "broker/core/queue/shelf.h"

#include <algorithm>
#include <utility>

namespace waybill::core {

using records::Kind;

Shelf::Shelf(Commons& commons, const std::string& queue, const storage::Queue& saved)
    : commons_(commons),
      queue_(queue),
      backlog_(records::Prefix(Kind::kRun, queue)),
      retrying_(records::Prefix(Kind::kRetrying, queue)),
      delayed_(records::Prefix(Kind::kDelayed, queue)),
      expiring_(records::Prefix(Kind::kExpiry, queue)),
      frontier_(saved.head()),
      saved_frontier_(saved.frontier()) {
  backlog_.SkipTo(records::RunKey(queue, saved.head()));
  if (saved.messages() > 0) return;
  for (Cursor* cursor : {&backlog_, &retrying_, &delayed_, &expiring_}) cursor->SkipTo(std::nullopt);
}

std::shared_ptr<Home> Shelf::Append(const storage::Stored& stored, bool keep) {
  if (open_run_.full()) CloseRun();
  if (open_run_.empty()) {
    open_location_ = records::RunKey(queue_, stored.position());
    if (keep && backlog_.exhausted()) {
      open_home_ = std::make_shared<Home>();
      open_home_->location = open_location_;
      loaded_runs_.insert(stored.position());
    } else {
      backlog_.Note(open_location_);
    }
  }
  const size_t before = open_run_.bytes();
  open_run_.Add(stored);
  commons_.effects.pending_bytes += open_run_.bytes() - before;
  if (open_home_) {
    ++open_home_->remaining;
    frontier_ = stored.position() + 1;
  }
  return open_home_;
}

void Shelf::CloseRun() {
  if (open_run_.empty()) return;
  const std::shared_ptr<Home> home = std::exchange(open_home_, nullptr);
  if (home && home->remaining == 0) {
    // All its messages have moved on within the commit, so it need never be written.
    open_run_ = {};
    loaded_runs_.erase(records::PositionOf(home->location));
    return;
  }
  std::vector<std::string> index_keys = Write(open_run_, open_location_);
  if (home) home->index_keys = std::move(index_keys);
}

void Shelf::Put(const std::string& location, const storage::Stored& stored) {
  records::RunWriter writer;
  writer.Add(stored);
  commons_.effects.pending_bytes += writer.bytes();
  Write(writer, location);
  if (records::KindOf(location) == Kind::kRetrying) retrying_.Note(location);
  if (records::KindOf(location) == Kind::kDelayed) delayed_.Note(location);
}

std::vector<std::string> Shelf::Write(records::RunWriter& writer, const std::string& location) {
  std::vector<std::string> index_keys = writer.Write(location, commons_.effects.writes);
  for (const std::string& key : index_keys) {
    if (records::KindOf(key) == Kind::kExpiry) expiring_.Note(key);
  }
  return index_keys;
}

std::shared_ptr<Home> Shelf::Adopt(records::Record& record) {
  auto home = std::make_shared<Home>();
  home->location = record.location;
  home->index_keys = std::move(record.index_keys);
  home->remaining = record.messages.size();
  home->has_settled_record = !record.settled.empty();
  home->settled = std::move(record.settled);
  if (records::KindOf(home->location) == Kind::kRun) {
    loaded_runs_.insert(records::PositionOf(home->location));
    frontier_ = record.messages.back().position() + 1;
  }
  return home;
}

void Shelf::Leave(const std::shared_ptr<Home>& home, uint64_t position) {
  if (--home->remaining == 0 && home != open_home_) return Erase(*home);
  home->settled.push_back(position);
  if (!std::exchange(home->changed, true)) changed_.push_back(home);
}

void Shelf::Erase(const Home& home) {
  records::EraseRun(home.location, home.index_keys, commons_.effects.writes);
  if (home.has_settled_record) commons_.effects.Erase(records::WithKind(Kind::kSettled, home.location));
  if (records::KindOf(home.location) == Kind::kRun) loaded_runs_.erase(records::PositionOf(home.location));
}

void Shelf::Rewrite(const records::Record& record) {
  records::EraseRun(record.location, record.index_keys, commons_.effects.writes);
  if (!record.settled.empty()) commons_.effects.Erase(records::WithKind(Kind::kSettled, record.location));
  if (record.messages.empty()) return;
  records::RunWriter writer;
  for (const storage::Stored& stored : record.messages) writer.Add(stored);
  Write(writer, record.location);
}

bool Shelf::IsLoadedRun(const std::string& location) const {
  return records::KindOf(location) == Kind::kRun && records::PositionOf(location) < frontier_;
}

void Shelf::Seal(storage::Queue& record) {
  CloseRun();
  for (const std::shared_ptr<Home>& home : std::exchange(changed_, {})) {
    home->changed = false;
    if (home->remaining == 0) continue;
    home->has_settled_record = true;
    commons_.effects.Put(records::WithKind(Kind::kSettled, home->location),
                         records::EncodeSettled(home->settled));
  }
  record.set_head(loaded_runs_.empty() ? frontier_ : *loaded_runs_.begin());
  record.set_frontier(std::max(frontier_, saved_frontier_));
}

}  // namespace waybill::core
