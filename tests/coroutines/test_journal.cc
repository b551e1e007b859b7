#include "tests/coroutines/test_journal.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "google/protobuf/util/json_util.h"
#include "rpc/wire/status.h"

namespace waybill::test_support {

using wire::JournalEntry;

TestJournal::TestJournal(const Service& hosted) : definition_(*internal::TableOf(hosted).workflows.front()) {
  exported_.mutable_run()->set_method(std::string(definition_.start.name));
  exported_.mutable_run()->set_key("order-1");
  exported_.mutable_run()->set_run(kRun);
}

TestJournal::Commands TestJournal::Start(const google::protobuf::Message& input) {
  JournalEntry start;
  start.set_kind(JournalEntry::START);
  start.set_payload(input.SerializeAsString());
  start.mutable_start()->set_key(exported_.run().key());
  start.mutable_start()->set_correlation("checkout-1");
  return TakeTurn(std::move(start));
}

TestJournal::Commands TestJournal::Signal(std::string_view signal, const google::protobuf::Message& payload) {
  JournalEntry input;
  input.set_kind(JournalEntry::SIGNAL);
  input.set_method(std::string(signal));
  input.set_payload(payload.SerializeAsString());
  std::erase_if(open_, [&](uint32_t step) { return entry(step).method() == signal; });
  return TakeTurn(std::move(input));
}

TestJournal::Commands TestJournal::Finish(uint32_t step, const internal::RawResult& result) {
  JournalEntry input;
  input.set_kind(JournalEntry::RESULT);
  input.set_step(step);
  if (result.ok()) {
    input.set_payload(*result);
  } else {
    *input.mutable_error() = wire::Encode(result.status(), wire::RAN);
  }
  return TakeTurn(std::move(input));
}

TestJournal::Commands TestJournal::CallFunction(uint32_t step) {
  Step attempt(absl::StrCat("step-", step), 1);
  return Finish(step, warm_->steps().FunctionOf(step)->call(attempt));
}

TestJournal::Commands TestJournal::Cancel() {
  JournalEntry input;
  input.set_kind(JournalEntry::CANCEL);
  *input.mutable_error() = wire::Encode(absl::CancelledError("no longer wanted"), wire::RAN);
  return TakeTurn(std::move(input));
}

absl::StatusOr<std::unique_ptr<internal::WorkflowRun>> TestJournal::Replay() const {
  auto replayed = std::make_unique<internal::WorkflowRun>(definition_, kRun);
  if (absl::Status status = replayed->Replay(internal::SpanOf(exported_.entries())); !status.ok())
    return status;
  return replayed;
}

TestJournal::Commands TestJournal::TakeTurn(JournalEntry input) {
  input.set_at_ms(now_ms_);
  absl::StatusOr<std::unique_ptr<internal::WorkflowRun>> cold = Replay();
  failure_ = cold.status();
  if (!failure_.ok()) return {};
  if (!warm_) warm_ = Replay().value();
  const absl::StatusOr<internal::TurnEffects> after_replay = (*cold)->TakeTurn(input);
  absl::StatusOr<internal::TurnEffects> effects = warm_->TakeTurn(input);
  failure_ = effects.status();
  if (!failure_.ok()) {
    Evict();
    return {};
  }
  effects_ = *std::move(effects);
  Commands commands = Describe(outcome());
  if (!after_replay.ok() || Describe(after_replay->outcome) != commands ||
      after_replay->outcome.end().SerializeAsString() != outcome().end().SerializeAsString()) {
    throw std::logic_error("the run goes on differently after a replay");
  }
  Append(input);
  for (const JournalEntry& command : outcome().commands()) Append(command);
  if (warm_->ended()) exported_.add_entries()->set_kind(JournalEntry::END);
  return commands;
}

TestJournal::Commands TestJournal::Describe(const wire::TurnOutcome& turn) const {
  Commands commands;
  int number = exported_.entries_size();
  for (const JournalEntry& command : turn.commands())
    commands.push_back(absl::StrCat(++number, " ", internal::DescribeCommand(command)));
  return commands;
}

void TestJournal::Append(const JournalEntry& added) {
  const JournalEntry::Kind kind = added.kind();
  if (kind == JournalEntry::CALL || kind == JournalEntry::TIMER || kind == JournalEntry::RUN ||
      kind == JournalEntry::WAIT) {
    open_.insert(exported_.entries_size());
  }
  if (kind == JournalEntry::RESULT || (kind == JournalEntry::CANCEL_STEP && !added.keep_open()))
    open_.erase(added.step());
  *exported_.add_entries() = added;
}

std::string TestJournal::Export() const { return ExportLine(exported_); }

std::string ExportLine(const wire::ExportedRun& exported) {
  std::string line;
  if (!google::protobuf::util::MessageToJsonString(exported, &line).ok())
    throw std::logic_error("the run cannot be written as JSON");
  return line + "\n";
}

}  // namespace waybill::test_support
