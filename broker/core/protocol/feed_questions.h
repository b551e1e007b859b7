#pragma once

#include "broker/core/application/reply_writers.h"
#include "broker/core/clients/sessions.h"
#include "broker/core/common/admin_responder.h"
#include "broker/core/effects.h"
#include "broker/core/forwarding/reply_readers.h"
#include "broker/core/forwarding/request_forwarder.h"
#include "broker/core/routing/watches.h"
#include "broker/core/settings.h"
#include "broker/core/topology/links.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// Checks who may ask about a durable stream or a watch, and passes the question to its part or its node.
class FeedQuestions {
 public:
  struct Deps {
    const Settings& settings;
    RequestForwarder& forwarder;
    ReplyWriters& writers;
    ReplyReaders& readers;
    Watches& watches;
  };

  explicit FeedQuestions(const Deps& deps) : deps_(deps) {}

  // A question with an admin request is never one. A broker of release 0.1 would have checked only that
  // request, and passed the rest on.
  static bool Takes(const wire::Question& question) {
    return (question.has_reply_write() || question.has_reply_read() || question.has_watch_poll()) &&
           question.request().kind_case() == admin::Request::KIND_NOT_SET;
  }

  void FromClient(const Session& session, wire::Question& question, const AdminResponder& responder) const;
  void FromPeer(const Link& link, ConnectionId connection, const wire::Question& question,
                const AdminResponder& responder) const;

 private:
  void Ask(ConnectionId connection, const wire::Question& question, const AdminResponder& responder) const;

  const Deps deps_;
};

}  // namespace waybill::core
