#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "rpc/workflow/command_log.h"
#include "waybill/context.h"

namespace waybill::internal {

// Turns a run's calls, sends and events into commands, and keeps its undos with the requests that they belong
// to.
class RunSender {
 public:
  RunSender(uint64_t run, CommandLog& log) : run_(run), log_(log) {}

  // Makes all that follows descend from the call that started the run.
  void SetOrigin(const wire::Message& start);

  // `kind` is CALL, SEND or PUBLISH. Returns the command's number.
  uint32_t Send(wire::JournalEntry::Kind kind, Context::Sent send);
  void NoteUndo(Context::Sent undo);
  // Sends the noted undos, the newest first.
  void SendUndos();
  void EndTurn();

  // About how much memory the undos take.
  size_t undo_bytes() const { return undo_bytes_; }

  // The command for a message, without giving it.
  static wire::JournalEntry CommandFor(wire::JournalEntry::Kind kind, const Context::Sent& send);

 private:
  // Gives the next command, which sends `request`, to the undos that wait for it. False if none does.
  bool BindUndos(const Context::Sent& request);
  uint32_t AddCommand(wire::JournalEntry::Kind kind, Context::Sent send);

  const uint64_t run_;
  CommandLog& log_;
  MessageId parent_;
  std::string correlation_id_;
  std::vector<Context::Sent> undos_;
  // The indexes of the undos that have no request to themselves yet.
  std::vector<size_t> unbound_;
  size_t undo_bytes_ = 0;
};

}  // namespace waybill::internal
