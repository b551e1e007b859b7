#pragma once

#include <string>

#include "absl/status/status.h"
#include "broker/core/admin/message_reporter.h"
#include "broker/core/application/reply_writers.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/common/caller_filter.h"
#include "broker/core/queue/message_locator.h"
#include "broker/core/settings.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// Admin requests about one message, found by its id.
class MessageRequests {
 public:
  MessageRequests(const Settings& settings, MessageLocator& locator, const MessageReporter& reporter,
                  ReplyWriters& reply_writers)
      : settings_(settings), locator_(locator), reporter_(reporter), reply_writers_(reply_writers) {}

  void Trace(const wire::Id& id, const CallerFilter& callers, const AdminResponder& responder);
  // Answers with the waiting copy in one queue, and its payload.
  void Peek(const admin::Selection& selection, const AdminResponder& responder);
  // Removes the copy in `queue`, or every copy if that is empty.
  void Cancel(const wire::Id& id, const std::string& queue, const CallerFilter& callers,
              const AdminResponder& responder);

  // What Cancel() says of a message that only the history has.
  static absl::Status EndedOrLeft();

 private:
  absl::Status CancelCopies(const wire::Id& id, MessageLocator::Found& copies);
  absl::Status Unknown(const wire::Id& id) const;

  const Settings& settings_;
  MessageLocator& locator_;
  const MessageReporter& reporter_;
  ReplyWriters& reply_writers_;
};

}  // namespace waybill::core
