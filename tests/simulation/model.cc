#include "tests/simulation/model.h"

#include <iostream>
#include <sstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "broker/storage/records/message_list.h"
#include "rpc/wire/ids.h"
#include "tests/simulation/disk_checks.h"
#include "waybill/storage.pb.h"

namespace waybill::simulation {
namespace {

std::string NodeIn(const std::string& address, const std::string& otherwise) {
  const size_t at = address.find('@');
  return at == std::string::npos ? otherwise : address.substr(at + 1);
}

bool IsCall(const wire::Message& message) {
  return !message.correlation().empty() && !message.carries_result() &&
         std::isdigit(message.correlation().front()) != 0;
}

}  // namespace

Call& Model::Add(Call call) {
  call.index = calls_.size();
  call.sent_at = world_.now();
  return calls_.emplace_back(std::move(call));
}

void Model::Note(const std::string& what) const {
  if (narrate_) std::cerr << world_.now() << " " << what << "\n";
}

void Model::Violation(const std::string& what) {
  Note("VIOLATION: " + what);
  report_.violations.push_back(what);
}

void Model::Violation(const Call& call, const std::string& what) {
  Violation(absl::StrCat("message ", call.index, " (", wire::IdText(call.id), " from ", call.from, " to ",
                         call.Destination(), ", key \"", call.key, "\") ", what));
}

void Model::OnAlarm(const std::string& text) {
  ++report_.alarms;
  if (last_loss_ < 0) Violation("a false alarm: " + text);
}

// Once a key has moved on, the outcome of its earlier message is on disk. Only an operator brings that back.
void Model::OnDelivery(const std::string& node, const wire::Message& message) {
  if (message.key().empty() || message.rule() != wire::PERSISTENT || message.has_request_status() ||
      message.destination().starts_with(kSorter) || !IsCall(message))
    return;
  const Call& call = CallOf(message);
  const size_t last = std::exchange(last_delivered_[{node, message.key()}], call.index);
  const bool is_repeat = !outcomes_[call.index].delivered_on.insert(node).second;
  if (is_repeat && last != call.index && IsPromised(call) && !allowances_.dead_letters_are_retried)
    Violation(call, absl::StrCat("was delivered again after ", last, " of the same key"));
}

void Model::OnRun(const wire::Message& message) {
  Call& call = CallOf(message);
  Note(absl::StrCat("message ", call.index, " runs"));
  call.last_run_at = world_.now();
  if (++call.runs > 1 && call.rule == wire::DIRECT) Violation(call, "is direct, and ran twice");
  if (!allowances_.clock_steps && world_.now() < call.sent_at + call.delay) Violation(call, "ran early");
  call.ran_edited |= message.has_edit();
  if (message.payload() != call.Payload() + (message.has_edit() ? kEditSuffix : ""))
    Violation(call, "has another payload");
}

void Model::OnCommit(const std::string& node, const store::Batch& batch) {
  for (const auto& [key, value] : batch) {
    if (!value) continue;
    const records::Kind kind = records::KindOf(key);
    if (kind == records::Kind::kDead) OnDeadLetters(*value);
    if (kind == records::Kind::kParked) ++report_.parked;
    if (kind == records::Kind::kPayloadUse) ++report_.shared_payloads;
    if (kind == records::Kind::kHistory) OnHistory(node, *value);
  }
}

// Every method has an instance again within the grace period.
void Model::OnDeadLetters(const std::string& record) {
  storage::MessageList list;
  list.ParseFromString(record);
  for (const storage::StoredMessage& letter : list.messages()) {
    if (letter.reason() == admin::MessageReport::SKIPPED)
      Violation("a deploy made a dead letter: " + letter.last_error().message());
  }
}

void Model::OnHistory(const std::string& node, const std::string& page) {
  // A request for a purge may wait behind a stalled disk or on a silent connection.
  constexpr Millis kLongestPurge = 10'000;
  storage::MessageList list;
  list.ParseFromString(page);
  records::ExpandRepeats(list);
  for (const storage::StoredMessage& ended : list.messages()) {
    if (!IsCall(ended.message())) continue;
    if (ended.final_state() == admin::MessageReport::PURGED) {
      ++report_.purged;
      const std::string& queue = ended.queue().empty() ? ended.message().destination() : ended.queue();
      if (queue != kWork || !last_purge_.contains(node) || world_.now() > last_purge_[node] + kLongestPurge)
        Violation(CallOf(ended.message()), "was purged, and nobody asked for that");
      RecordEnding(node, ended.message());
    } else if (ended.final_state() == admin::MessageReport::CANCELLED ||
               ended.final_state() == admin::MessageReport::DROPPED) {
      const Call& call = CallOf(ended.message());
      outcomes_[call.index].cancelled = true;
      if (ended.has_replaced_by()) ++report_.debounced;
      if (!call.cancel_requested && !call.undoable && !(call.debounced && ended.has_replaced_by()))
        Violation(call, "was cancelled, and nobody asked for that");
    }
  }
}

// An event that is still on its way stands for all its subscribers.
void Model::RecordEnding(const std::string& node, const wire::Message& message) {
  const Call& call = CallOf(message);
  Outcome& outcome = outcomes_[call.index];
  if (message.has_request_status()) return static_cast<void>(++outcome.continuations);
  for (const std::string& subscriber : message.subscribers()) ++outcome.endings[NodeIn(subscriber, node)];
  const bool at_router = message.destination().starts_with(kSorter);
  if (message.subscribers().empty())
    ++outcome.endings[at_router ? call.to : NodeIn(message.destination(), node)];
}

void Model::ReadDisk(const std::string& node, const store::Reader& disk) {
  for (const wire::Message& entry : MessagesUnder(disk, records::Prefix(records::Kind::kSegment, kLedger)))
    ReadLedger(node, entry.payload());
  for (const wire::Message& letter : MessagesUnder(disk, records::Prefix(records::Kind::kDead))) {
    if (!IsCall(letter)) continue;
    ++report_.dead_letters;
    RecordEnding(node, letter);
  }
}

// An entry is a call's index and the count that its handler found in the key's state, or -1 for a
// continuation.
void Model::ReadLedger(const std::string& node, const std::string& entry) {
  size_t index = 0;
  int count = 0;
  std::istringstream(entry) >> index >> count;
  const Call& call = calls_[index];
  Outcome& outcome = outcomes_[index];
  if (count < 0) {
    ++report_.continuations;
    ++outcome.continuations;
    return;
  }
  ++report_.handled;
  ++outcome.endings[node];
  outcome.committed_on.push_back(node);
  if (call.undoes) {
    ++report_.undos;
    undone_.emplace(node, *call.undoes);
  }
  if (undone_.contains({node, index}) && IsPromised(call)) Violation(call, "ran after its undo");
  if (call.key.empty()) return;
  if (const int expected = counts_[{node, call.key}]++;
      count != expected && !allowances_.handlers_keep_no_state) {
    Violation(call, absl::StrCat("found ", count, " in the state of its key, not ", expected));
    counts_[{node, call.key}] = count + 1;
  }
  if (call.delay > 0 || call.rule == wire::DIRECT || call.parent || !IsPromised(call)) return;
  size_t& last = last_of_key_[{node, call.key, call.from, call.rule, call.Destination()}];
  if (index < last) Violation(call, absl::StrCat("committed after ", last, " of the same key on ", node));
  last = index;
}

void Model::CheckEndings(const Call& call) {
  const Outcome& outcome = outcomes_[call.index];
  for (const auto& [node, times] : outcome.endings) {
    if (times > 1) Violation(call, "was doubled");
    if (!call.to.empty() && node != call.to) Violation(call, "went astray");
  }
  auto ended = static_cast<int>(outcome.endings.size());
  if (ended > 1 && call.has_one_copy()) Violation(call, "was doubled, on two nodes");
  if (call.needs_new_release && call.path == Call::Path::kEvent && call.answer == Call::Answer::kAccepted &&
      call.copies != report_.nodes)
    Violation(call, "missed a subscription in code");
  if (call.answer == Call::Answer::kPending) Violation(call, "never got an answer");
  if (call.answer == Call::Answer::kRefused && (ended > 0 || call.runs > 0))
    Violation(call, "was refused, and yet ran");
  if (call.cancel_confirmed && ended > 0) Violation(call, "was cancelled, and yet ended");

  // A final error is an ending only if the caller was told.
  const bool told = call.result || (call.has_continuation && outcome.continuations > 0);
  if (call.fails_finally && call.runs > 0 && told && ended == 0) ended = 1;
  // A disk that is short of room keeps no history, so there a cancel that was asked for may have happened.
  const bool removed = outcome.cancelled || call.cancel_confirmed ||
                       (report_.full_disks > 0 && (call.cancel_requested || call.undoable || call.debounced));
  if (call.answer == Call::Answer::kAccepted && call.rule != wire::TRANSIENT && !removed &&
      ended != call.copies)
    Violation(call, "was lost");

  if (call.start_by == core::kNever) return;
  ++report_.healthy_calls;
  if (call.answer != Call::Answer::kAccepted || call.last_run_at > call.start_by)
    Violation(call, "is healthy, and was held up");
}

void Model::CheckResult(const Call& call) {
  if (call.interest != wire::AWAIT_RESULT || call.answer != Call::Answer::kAccepted) return;
  if (!call.result) {
    if (call.rule == wire::PERSISTENT) Violation(call, "never got its result");
    return;
  }
  const auto code = static_cast<absl::StatusCode>(call.result->error().code());
  // A wiped node has to learn the network again.
  const bool is_unroutable = last_loss_ > 0 && call.result->error().message().starts_with("no node ");
  const bool is_own_reply = call.result->payload() == call.Payload() ||
                            (call.ran_edited && call.result->payload() == call.Payload() + kEditSuffix);
  if (!call.result->has_error() && (!is_own_reply || outcomes_[call.index].committed_on.size() != 1)) {
    Violation(call, "got a reply that is not its own, or that did not commit");
  } else if (code == absl::StatusCode::kPermissionDenied) {
    Violation(call, "met a message of another account");
  } else if (code == absl::StatusCode::kNotFound && !is_unroutable && call.rule == wire::PERSISTENT &&
             !allowances_.results_are_dropped && report_.full_disks == 0) {
    Violation(call, "was unknown to its broker");
  }
}

void Model::CheckHandlerSend(const Call& call) {
  const Outcome& outcome = outcomes_[call.index];
  if (call.has_continuation && call.answer == Call::Answer::kAccepted && outcome.continuations == 0)
    Violation(call, "never had its continuation");
  if (outcome.continuations > 1 && !allowances_.dead_letters_are_retried)
    Violation(call, "had two continuations");
  if (!call.undoes || outcome.committed_on.empty()) return;
  const std::vector<std::string>& request_nodes = outcomes_[*call.undoes].committed_on;
  if (!request_nodes.empty() && request_nodes != outcome.committed_on)
    Violation(call, "is an undo, and missed its request");
}

void Model::Check() {
  for (Call& call : calls_) {
    if (call.answer == Call::Answer::kRefused) ++report_.refusals;
    if (!IsPromised(call)) continue;
    if (call.parent) {
      call.answer =
          outcomes_[*call.parent].committed_on.empty() ? Call::Answer::kRefused : Call::Answer::kAccepted;
      CheckHandlerSend(call);
    }
    CheckEndings(call);
    CheckResult(call);
  }
}

}  // namespace waybill::simulation
