#include "broker/core/protocol/feed_questions.h"

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "broker/core/common/caller_filter.h"
#include "broker/core/protocol/link_receiver.h"
#include "rpc/wire/reply_cursor.h"

namespace waybill::core {

void FeedQuestions::FromClient(const Session& session, wire::Question& question,
                               const AdminResponder& responder) const {
  if (question.has_reply_write()) {
    return deps_.writers.Write(session.connection, session.record.application(),
                               std::move(*question.mutable_reply_write()), responder);
  }
  if (question.has_watch_poll()) {
    if (const absl::Status allowed = session.authorizer.CheckWatch(question.watch_poll().pattern());
        !allowed.ok())
      return responder.Fail(allowed);
  }
  const bool sees_all =
      session.authorizer.account().role == Account::Role::kReader && wire::IsPeek(question.reply_read());
  const CallerFilter callers = sees_all ? CallerFilter() : session.authorizer.callers();
  question.mutable_callers()->Assign(callers.patterns.begin(), callers.patterns.end());
  Ask(session.connection, question, responder);
}

// A leaf may watch whatever it may subscribe to, which is every topic.
void FeedQuestions::FromPeer(const Link& link, ConnectionId connection, const wire::Question& question,
                             const AdminResponder& responder) const {
  if (question.has_reply_write())
    return responder.Fail(absl::InvalidArgumentError("only an instance writes replies"));
  if (question.has_reply_read()) {
    if (const absl::Status own = CheckLeafOwns(link, question.reply_read().id()); !own.ok())
      return responder.Fail(own);
  }
  Ask(connection, question, responder);
}

void FeedQuestions::Ask(ConnectionId connection, const wire::Question& question,
                        const AdminResponder& responder) const {
  if (const std::string& node = question.request().node(); !node.empty() && node != deps_.settings.node)
    return deps_.forwarder.Ask(question, responder);
  if (question.has_watch_poll()) return deps_.watches.Poll(question.watch_poll(), responder);
  deps_.readers.Read(connection, question.reply_read(),
                     {{question.callers().begin(), question.callers().end()}}, responder);
}

}  // namespace waybill::core
