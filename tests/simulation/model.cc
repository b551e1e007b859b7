#include "tests/simulation/model.h"

#include <algorithm>
#include <iostream>
#include <set>
#include <sstream>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/message_reader.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"

namespace waybill::simulation {
namespace {

using records::Kind;

records::Range All(const std::string& prefix) {
  return {.begin = prefix, .end = records::PrefixEnd(prefix), .max_keys = SIZE_MAX, .max_bytes = SIZE_MAX};
}

std::vector<wire::Message> MessagesUnder(const store::Reader& disk, const std::string& prefix) {
  std::vector<wire::Message> messages;
  records::PayloadCache payloads;
  for (const records::FoundMessage& found :
       records::MessageReader(disk, payloads).ReadMessages(All(prefix)).items)
    messages.push_back(found.message.content.ToMessage());
  return messages;
}

}  // namespace

void Model::Note(const std::string& what) const {
  if (narrate_) std::cerr << world_.now() << " " << what << "\n";
}

void Model::Violation(const std::string& what) {
  Note("VIOLATION: " + what);
  verdict_.violations.push_back(what);
}

void Model::OnAlarm(const std::string& text) {
  ++verdict_.alarms;
  if (last_disaster_ < 0) Violation("a false alarm: " + text);
}

void Model::OnRun(size_t index) {
  Order& order = orders_[index];
  if (++order.runs > 1 && order.rule == wire::DIRECT)
    Violation(absl::StrCat("direct call ", index, " ran twice"));
  if (!clock_stepped_ && world_.now() < order.sent_at + order.delay)
    Violation(absl::StrCat("message ", index, " ran early"));
}

void Model::ReadDisk(const std::string& node, const store::Reader& disk) {
  for (const wire::Message& entry : MessagesUnder(disk, records::Prefix(Kind::kSegment, kLedger)))
    ReadLedger(node, entry.payload());
  for (const wire::Message& letter : MessagesUnder(disk, records::Prefix(Kind::kDead))) {
    ++verdict_.dead_letters;
    // An event that is still on its way stands for all its subscribers.
    auto& endings = endings_[std::stoul(letter.payload())];
    for (const std::string& subscriber : letter.subscribers())
      ++endings[subscriber.substr(subscriber.find('@') + 1)];
    const size_t at = letter.destination().find('@');
    if (letter.subscribers().empty())
      ++endings[at == std::string::npos ? node : letter.destination().substr(at + 1)];
  }
  CheckTidy(node, disk);
}

// An entry is an order's index, and the count that its handler found in the key's state.
void Model::ReadLedger(const std::string& node, const std::string& entry) {
  size_t index = 0;
  int count = 0;
  std::istringstream(entry) >> index >> count;
  const Order& order = orders_[index];
  ++verdict_.handled;
  ++endings_[index][node];
  ++commits_[index];
  if (order.key.empty()) return;
  if (const int expected = counts_[{node, order.key}]++; count != expected) {
    Violation(absl::StrCat("message ", index, " found ", count, " in the state of ", order.key, ", not ",
                           expected));
    counts_[{node, order.key}] = count + 1;
  }
  if (order.delay > 0 || order.rule == wire::DIRECT || !IsPromised(order)) return;
  size_t& last = last_in_line_[{node, order.key, order.from, order.rule, order.to}];
  if (index < last)
    Violation(absl::StrCat("message ", index, " committed after ", last, " of the same key on ", node));
  last = index;
}

void Model::CheckTidy(const std::string& node, const store::Reader& disk) {
  std::set<std::string> with_dead_letters;
  const auto letters = records::ReadValues(disk, All(records::Prefix(Kind::kDead)));
  for (const auto& [key, value] : letters.value().items) with_dead_letters.emplace(records::QueueOf(key));
  for (const Kind kind :
       {Kind::kSegment, Kind::kParked, Kind::kRetrying, Kind::kDelayed, Kind::kShipped, Kind::kSegmentState,
        Kind::kRetryTime, Kind::kRunnableKey, Kind::kBlockedKey, Kind::kExpiry, Kind::kAges}) {
    const auto page = records::ReadValues(disk, All(records::Prefix(kind)));
    for (const auto& [key, value] : page.value().items) {
      const bool holds_dead_letters =
          (kind == Kind::kSegment || kind == Kind::kSegmentState || kind == Kind::kExpiry) &&
          with_dead_letters.contains(std::string(records::QueueOf(key)));
      if (records::QueueOf(key) != kLedger && !holds_dead_letters)
        return Violation(absl::StrCat(node, " is left with ", wire::Quoted(key)));
    }
  }
  const auto queues = records::ReadValues(disk, All(records::Prefix(Kind::kQueue)));
  for (const auto& [key, value] : queues.value().items) {
    const std::string name(records::QueueOf(key));
    storage::Queue queue;
    queue.ParseFromString(value);
    if (queue.messages() != MessagesUnder(disk, records::Prefix(Kind::kSegment, name)).size() ||
        queue.delayed() != 0 ||
        queue.dead() != MessagesUnder(disk, records::Prefix(Kind::kDead, name)).size()) {
      Violation(absl::StrCat("queue ", name, " on ", node, " has miscounted"));
    }
  }
}

bool Model::MayBePurged(const Order& order) const {
  return std::ranges::any_of(purged_until_, [&](const auto& purge) {
    return (order.to.empty() || order.to == purge.first) && order.sent_at <= purge.second;
  });
}

void Model::CheckCount(size_t index) {
  const Order& order = orders_[index];
  const auto broken = [&](const char* what) {
    Violation(absl::StrCat("message ", index, " (", wire::IdText(order.id), ") ", what));
  };
  for (const auto& [node, times] : endings_[index]) {
    if (times > 1) broken("was doubled");
    if (!order.to.empty() && node != order.to) broken("went astray");
  }
  const auto ended = static_cast<int>(endings_[index].size());
  if (order.answer == Order::Answer::kPending) broken("never got an answer");
  if (order.answer == Order::Answer::kRefused && (ended > 0 || order.runs > 0))
    broken("was refused, and yet ran");
  if (order.cancel == Order::Cancel::kYes && ended > 0) broken("was cancelled, and yet ended");
  const bool must_end = order.answer == Order::Answer::kAccepted && order.rule != wire::TRANSIENT &&
                        order.cancel == Order::Cancel::kNo;
  if (must_end && ended != order.copies && !MayBePurged(order)) broken("was lost");
}

void Model::CheckResult(size_t index) {
  const Order& order = orders_[index];
  if (!order.awaited || order.answer != Order::Answer::kAccepted) return;
  if (!order.result) {
    if (order.rule == wire::PERSISTENT) Violation(absl::StrCat("message ", index, " never got its result"));
  } else if (!order.result->has_error() &&
             (order.result->payload() != absl::StrCat(index) || commits_[index] != 1)) {
    Violation(absl::StrCat("message ", index, " got a reply that is not its own, or that did not commit"));
  } else if (order.result->error().code() == static_cast<int>(absl::StatusCode::kNotFound) &&
             order.rule == wire::PERSISTENT) {
    Violation(absl::StrCat("the broker denied knowing message ", index));
  }
}

void Model::Judge() {
  for (size_t index = 0; index < orders_.size(); ++index) {
    if (orders_[index].answer == Order::Answer::kRefused) ++verdict_.refusals;
    if (!IsPromised(orders_[index])) continue;
    // A final error that went to its caller is an ending too.
    const Order& order = orders_[index];
    if (order.fails_finally && order.awaited && endings_[index].empty() && order.runs > 0 &&
        order.cancel == Order::Cancel::kNo) {
      ++endings_[index][order.to];
    }
    CheckCount(index);
    CheckResult(index);
  }
}

}  // namespace waybill::simulation
