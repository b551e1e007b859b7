#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "broker/core/admin/asker.h"
#include "broker/core/admin/queues.h"
#include "broker/core/admin/walk.h"

namespace waybill::core {

// Admin requests that walk through many messages, a bounded stretch at a time.
class Browser final : public Task {
 public:
  Browser(Commons& commons, Queues& queues) : Task(commons.agenda), commons_(commons), queues_(queues) {}

  // An error means that the request was not begun, and is for the caller to report.
  absl::Status Peek(const admin::Selection& selection, const Asker& asker);
  absl::Status ListDead(const admin::Selection& selection, const Asker& asker);
  absl::Status Find(const admin::Find& find, const Asker& asker);
  absl::Status Purge(const admin::Selection& selection, const Asker& asker);
  absl::Status RetryDead(const admin::Selection& selection, const Asker& asker);
  absl::Status DropDead(const admin::Selection& selection, const Asker& asker);

 private:
  using Page = records::Page<records::Record>;

  struct Listing {
    // Empty for all.
    std::string queue{};
    uint32_t limit = 0;
    bool with_transients = true;
    bool with_payloads = true;
    std::function<bool(const storage::Stored&)> wanted = [](const storage::Stored&) { return true; };
  };

  // Does something to a record's messages, and says to how many.
  using Action = std::function<uint64_t(Queue&, records::Record&)>;

  // An empty `queue` means all of them.
  absl::StatusOr<Walk> Resume(std::initializer_list<records::Kind> kinds, const std::string& queue,
                              const std::string& cursor);
  void Read(Walk walk, std::function<void(Walk&, Page&)> then);
  void List(Walk walk, const Listing& listing, const Asker& asker);
  void ListTransients(Walk& walk, const Listing& listing, admin::Response& response);
  void Apply(Walk walk, Action action, const Asker& asker);

  Commons& commons_;
  Queues& queues_;
};

}  // namespace waybill::core
