#include "rpc/workflow/run_sender.h"

#include <ranges>
#include <utility>

#include "rpc/wire/ids.h"

namespace waybill::internal {
namespace {

// A request up to this size is copied into the journal, for operators to read. A replay needs none.
constexpr size_t kMaxShownRequestBytes = 256;

}  // namespace

void RunSender::SetOrigin(const wire::Message& start) {
  parent_ = FromWire(start.id());
  correlation_id_ = start.correlation().empty() ? parent_.ToString() : start.correlation();
}

wire::JournalEntry RunSender::CommandFor(wire::JournalEntry::Kind kind, const Context::Sent& send) {
  wire::JournalEntry command;
  command.set_kind(kind);
  command.set_address(send.topic.empty() ? send.to.ToString() : send.topic);
  command.set_method(send.method);
  if (send.payload.size() <= kMaxShownRequestBytes) command.set_payload(send.payload);
  return command;
}

uint32_t RunSender::Send(wire::JournalEntry::Kind kind, Context::Sent send) {
  send.undoable = BindUndos(send);
  return AddCommand(kind, std::move(send));
}

uint32_t RunSender::AddCommand(wire::JournalEntry::Kind kind, Context::Sent send) {
  if (send.options.parent.empty()) send.options.parent = parent_;
  if (send.options.correlation_id.empty()) send.options.correlation_id = correlation_id_;
  const wire::JournalEntry command = CommandFor(kind, send);
  return log_.Add(command, std::move(send));
}

void RunSender::NoteUndo(Context::Sent undo) {
  log_.Add(CommandFor(wire::JournalEntry::UNDO, undo));
  undo_bytes_ += sizeof undo + undo.payload.size();
  unbound_.push_back(undos_.size());
  undos_.push_back(std::move(undo));
}

// Every waiting undo of the address gets the request. One of them, preferably with its key, keeps it. The
// others may still get one of their own in this turn, as when several undos precede an All().
bool RunSender::BindUndos(const Context::Sent& request) {
  const Context::UndoneRequest bound{.id = MessageId("", run_, log_.size()),
                                     .sent_at = absl::FromUnixMillis(log_.now_ms())};
  const auto has_key = [&](size_t undo) { return undos_[undo].options.key == request.options.key; };
  auto chosen = unbound_.end();
  for (auto undo = unbound_.begin(); undo != unbound_.end(); ++undo) {
    if (undos_[*undo].to != request.to) continue;
    if (!undos_[*undo].undoes) undos_[*undo].undoes = bound;
    if (chosen == unbound_.end() || (has_key(*undo) && !has_key(*chosen))) chosen = undo;
  }
  if (chosen == unbound_.end()) return false;
  undos_[*chosen].undoes = bound;
  unbound_.erase(chosen);
  return true;
}

void RunSender::EndTurn() {
  std::erase_if(unbound_, [this](size_t undo) { return undos_[undo].undoes.has_value(); });
}

void RunSender::SendUndos() {
  for (Context::Sent& undo : std::views::reverse(undos_))
    AddCommand(wire::JournalEntry::SEND, std::move(undo));
  undos_.clear();
  unbound_.clear();
}

}  // namespace waybill::internal
