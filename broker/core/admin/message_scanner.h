#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "broker/core/admin/dead_letter_action.h"
#include "broker/core/admin/dead_letter_filter.h"
#include "broker/core/admin/message_reporter.h"
#include "broker/core/admin/scan_cursor.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/disk_budget.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/queue/queue.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/found_message.h"
#include "broker/storage/records/reader.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// A listing takes no further report once it has this many bytes.
inline constexpr size_t kMaxResponseBytes = size_t{2} << 20;

// Admin requests that go through many messages, a bounded page at a time.
class MessageScanner final : public Task {
 public:
  struct Deps {
    Scheduler& scheduler;
    const Now& now;
    Effects& effects;
    const DiskBudget& disk;
    QueueRegistry& queues;
    MessageLocator& locator;
    const MessageReporter& reporter;
  };

  explicit MessageScanner(const Deps& deps) : Task(deps.scheduler), deps_(deps) {}

  // An error means that the request was not begun, and is for the caller to report. A queue that a request
  // names must exist.
  absl::Status Peek(const admin::Selection& selection, const AdminResponder& responder);
  absl::Status Find(const admin::Find& find, const AdminResponder& responder);
  absl::Status Purge(const admin::Selection& selection, const AdminResponder& responder);
  absl::Status OnDeadLetters(const admin::Selection& selection, const DeadLetterFilter& filter,
                             DeadLetterAction action, const AdminResponder& responder);

 private:
  using Page = ScanCursor::Page;

  struct Listing {
    // Empty for all.
    std::string queue{};
    uint32_t limit = 0;
    bool with_transients = true;
    bool with_payloads = true;
    std::function<bool(const records::QueuedMessage&)> wanted = [](const records::QueuedMessage&) {
      return true;
    };
    // A further condition for stored messages, if it is set.
    std::function<bool(const records::FoundMessage&)> wanted_if_stored{};
  };
  // Does something to a message, and returns whether it has.
  using Action = std::function<bool(Queue&, records::FoundMessage&)>;

  void ReadPage(ScanCursor cursor, std::function<void(ScanCursor&, Page&)> then);
  void List(ScanCursor cursor, const Listing& listing, const AdminResponder& responder);
  void ListPage(ScanCursor& cursor, Page& page, const Listing& listing, admin::Response& response);
  void ListTransients(ScanCursor& cursor, const Listing& listing, admin::Response& response);
  void ApplyToAll(ScanCursor cursor, Action action, const AdminResponder& responder);
  void Summarize(ScanCursor cursor, const DeadLetterFilter& filter, const AdminResponder& responder);

  const Deps deps_;
};

}  // namespace waybill::core
