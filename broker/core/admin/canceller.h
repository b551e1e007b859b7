#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "broker/core/admin/queues.h"
#include "broker/core/callers.h"
#include "waybill/message_id.h"

namespace waybill::core {

// Removes the messages that handlers cancel, in the commit of their outcomes. All that gather for one job
// share a read, since many of their messages may share a run.
class Canceller final : public Task {
 public:
  Canceller(Commons& commons, Queues& queues) : Task(commons.agenda), commons_(commons), queues_(queues) {}

  // Looks the messages up, then calls `commit`, and removes those of `callers` that still wait if it returns
  // true.
  void CancelWith(std::vector<wire::Id> ids, Callers callers, std::function<bool()> commit);

 private:
  struct Request {
    std::vector<wire::Id> ids;
    Callers callers;
    std::function<bool()> commit;
  };
  // The store's thread reads `ids`, which nobody changes once the job has left.
  struct Round {
    std::vector<Request> requests;
    std::shared_ptr<std::set<MessageId>> ids = std::make_shared<std::set<MessageId>>();
  };

  void Seal() override { gathering_.reset(); }
  void Finish(Round& round, std::vector<records::Record>& found);
  std::set<MessageId> MovedSince(const std::vector<records::Record>& found, const std::set<MessageId>& ids);

  Commons& commons_;
  Queues& queues_;
  std::shared_ptr<Round> gathering_;
};

}  // namespace waybill::core
