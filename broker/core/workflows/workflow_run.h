#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/core/workflows/step_set.h"
#include "broker/storage/records/found_message.h"
#include "waybill/storage.pb.h"
#include "waybill/workflow.pb.h"

namespace waybill::core {

using SuspendedRef = storage::WorkflowRun::Suspended;

// What the node has for one application, workflow and key, while that is in memory. There need not be a run.
struct WorkflowRun {
  const wire::RunReport& report() const { return record.report(); }
  wire::RunReport& report() { return *record.mutable_report(); }
  // Turn.run.
  uint64_t id() const { return record.report().run(); }
  bool is_open() const { return id() != 0; }
  bool is_held() const { return record.report().state() == wire::RunReport::HELD; }

  std::string store_key;
  std::string workflow;
  std::string key;
  storage::WorkflowRun record;
  bool is_damaged = false;
  // Rises whenever the record is written. What was read for an older version must be read again.
  uint64_t version = 1;
  // The commit that takes its last write.
  uint64_t needed_commit = 0;
  // The deliveries of its inputs that have no outcome yet.
  int open_turns = 0;
  // The call that started it, if that is small. It saves a read when the run ends.
  std::optional<records::FoundMessage> start;
  // Since the RunTable last made room.
  bool was_used = true;
};

// What must be read before a change of a run can commit.
struct RunReads {
  // WorkflowRun::version.
  uint64_t version = 0;
  // Suspended messages, by position.
  std::map<uint64_t, records::FoundMessage> messages;
  // The commands of the steps that are to be stopped, and for each a message that cancels it if it is a call.
  // For a restart, also the START.
  std::map<uint32_t, wire::JournalEntry> commands;
  std::map<uint32_t, wire::Message> cancels;
  // By step, the messages of the timers that are to be stopped and are not yet due.
  std::map<uint32_t, records::FoundMessage> timers;
};

// What a queued message means to its run.
struct RunWork {
  enum class Kind : uint8_t { kStart, kSignal, kCallResult, kInput, kCancel, kStep, kWake };

  // The method that an instance must offer to get it.
  const std::string& method() const { return signal.empty() ? run->workflow : signal; }

  // For its own message.
  bool IsStoppedStep(const wire::Message& envelope) const {
    return kind == Kind::kStep && envelope.run().run() == run->id() &&
           HasStep(run->record.stopping(), envelope.run().step());
  }

  Kind kind = Kind::kStart;
  std::shared_ptr<WorkflowRun> run;
  // The WorkflowRun::version for which the RunGate has read what it needs.
  uint64_t read_for = 0;
  // The open run for which the RunGate has found that this signal is not late.
  uint64_t in_time_for = 0;
  // If this is not zero, the suspended input at that position is delivered, and this message waits.
  uint64_t waiting_position = 0;
  // That input's message, which the instance's interceptors must see.
  std::optional<records::EncodedMessage> waiting_message;
  // The input is a call of this signal.
  std::string signal;
  wire::JournalEntry input;

  // Of its delivery: the run, the first entry that went with it, and the length of the journal.
  uint64_t run_id = 0;
  uint32_t first_entry = 0;
  uint32_t entries = 0;
  // For its outcome.
  std::shared_ptr<RunReads> reads;
};

}  // namespace waybill::core
