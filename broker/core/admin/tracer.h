#pragma once

#include <functional>
#include <string>
#include <vector>

#include "broker/core/admin/asker.h"
#include "broker/core/admin/queues.h"
#include "broker/core/callers.h"

namespace waybill::core {

// Admin requests about one message, found by its id.
class Tracer final : public Task {
 public:
  Tracer(Commons& commons, Queues& queues) : Task(commons.agenda), commons_(commons), queues_(queues) {}

  void Trace(const wire::Id& id, const Callers& callers, const Asker& asker);
  // Calls `done` with OK, or with why the message could not be removed.
  void Cancel(const wire::Id& id, const Callers& callers,
              const std::function<void(const absl::Status&)>& done);

  enum class DeadAction : uint8_t { kList, kRetry, kDrop };
  void OnDeadLetter(const admin::Selection& selection, DeadAction action, const Asker& asker);

 private:
  using Records = std::vector<records::Record>;

  // Calls `then` with the records that hold the message, once no write has got in between.
  void Locate(const wire::Id& id, std::function<void(Records&)> then);

  bool HasMoved(const wire::Id& id, const Records& found);
  bool IsFrom(const Callers& callers, const wire::Id& id, const Records& found);
  absl::Status Evict(const wire::Id& id, Records& found);
  absl::Status Unknown(const wire::Id& id) const;

  Commons& commons_;
  Queues& queues_;
};

}  // namespace waybill::core
