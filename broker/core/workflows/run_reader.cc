#include "broker/core/workflows/run_reader.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "broker/core/workflows/step_set.h"
#include "broker/storage/records/message_reader.h"
#include "broker/storage/records/run_keys.h"

namespace waybill::core {
namespace {

struct WantedMessage {
  std::string location;
  bool with_separate_payload;
};

std::vector<WantedMessage> WantedMessages(const RunContext& context, const WorkflowRun& run,
                                          const RunNeeds& needs) {
  std::vector<WantedMessage> wanted;
  if (needs.callers) {
    for (const SuspendedRef& caller : run.record.callers())
      wanted.push_back({context.LocationOf(caller), true});
  }
  bool is_first = true;
  for (const SuspendedRef& input : run.record.waiting()) {
    if (!needs.all_waiting && !(needs.first_waiting && is_first)) break;
    wanted.push_back({context.LocationOf(input), std::exchange(is_first, false)});
  }
  return wanted;
}

// The cancel goes where a route has sent the call.
void PrepareCancel(const RunContext& context, const std::shared_ptr<RunReads>& reads, uint64_t run_id,
                   uint32_t step) {
  wire::Message& cancel = reads->cancels[step];
  cancel.set_source(context.queue.name());
  *cancel.mutable_undo()->mutable_request() = context.IdOf(run_id, step);
  context.deps.undo_records.LookUpRoute(reads, cancel);
}

std::map<uint32_t, wire::Id> TimerIds(const RunContext& context, uint64_t run_id, const RunNeeds& needs) {
  std::map<uint32_t, wire::Id> ids;
  for (const uint32_t step : needs.timers) ids.emplace(step, context.IdOf(run_id, step));
  return ids;
}

void ReadDelayedTimers(records::MessageReader& reader, const std::map<uint32_t, wire::Id>& ids,
                       RunReads& reads) {
  for (const auto& [step, id] : ids) {
    for (records::FoundMessage& found : reader.Locate(id, /*with_payloads=*/false)) {
      if (found.kind() == records::Kind::kDelayed && found.message.envelope().has_run())
        reads.timers.emplace(step, std::move(found));
    }
  }
}

}  // namespace

RunNeeds NeedsOfEnd(const WorkflowRun& run) {
  return {.callers = run.record.callers_size() > (run.start ? 1 : 0),
          .all_waiting = !run.record.waiting().empty(),
          .timers = ListSteps(run.record.timers())};
}

void ReadForRun(const RunContext& context, const std::shared_ptr<WorkflowRun>& run, uint64_t run_id,
                const RunNeeds& needs, std::function<void(std::shared_ptr<RunReads>)> then) {
  auto reads = std::make_shared<RunReads>();
  reads->version = run->version;
  for (const uint32_t step : needs.steps) PrepareCancel(context, reads, run_id, step);
  context.deps.effects.ReadThen(
      context.owner.lifetime(),
      [wanted = WantedMessages(context, *run, needs), run_id, steps = needs.steps,
       timers = TimerIds(context, run_id, needs)](records::MessageReader& reader) {
        RunReads found;
        for (const auto& [location, with_separate_payload] : wanted) {
          if (std::optional<records::FoundMessage> message = reader.ReadAt(location, with_separate_payload))
            found.messages.emplace(records::PositionOf(location), *std::move(message));
        }
        for (const uint32_t step : steps) {
          const auto stored = reader.Get<wire::JournalEntry>(records::JournalKey(run_id, step));
          if (const wire::JournalEntry* command = reader.Peek(stored)) found.commands[step] = *command;
        }
        ReadDelayedTimers(reader, timers, found);
        return found;
      },
      [&queue = context.queue, run, reads, then = std::move(then)](RunReads& found) {
        reads->messages = std::move(found.messages);
        reads->commands = std::move(found.commands);
        reads->timers = std::move(found.timers);
        const bool is_current =
            reads->version == run->version &&
            std::ranges::all_of(reads->messages, [&](auto& one) { return queue.IsCurrent(one.second); });
        then(is_current ? reads : nullptr);
      });
}

}  // namespace waybill::core
