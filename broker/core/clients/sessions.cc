#include "broker/core/clients/sessions.h"

#include "absl/time/time.h"
#include "broker/storage/records/keys.h"

namespace waybill::core {
namespace {

// Bounds memory when short-lived clients die without a goodbye. The longest absent go first.
constexpr size_t kMaxAbsent = 100'000;

}  // namespace

Sessions::Sessions(const Deps& deps, const records::StartupState& saved) : Task(deps.scheduler), deps_(deps) {
  for (const auto& [incarnation, stored] : saved.sessions) {
    Session& session = *(sessions_[incarnation] = std::make_shared<Session>());
    session.incarnation = incarnation;
    session.record = stored.record;
    for (const auto& [lane, mark] : stored.marks) {
      session.lanes[lane] = {.mark = wire::LaneMark(mark), .saved = true};
      deps_.stream_owners.Restore(session.record.application(), lane, session.streams);
    }
    if (session.record.has_left_steady_ms()) {
      absent_.emplace(session.record.left_steady_ms(), incarnation);
    } else {
      Detach(session);
    }
  }
}

std::shared_ptr<Session> Sessions::Find(uint64_t incarnation) const {
  const auto found = sessions_.find(incarnation);
  return found == sessions_.end() ? nullptr : found->second;
}

std::shared_ptr<Session> Sessions::Attach(const wire::Hello& hello, Authorizer authorizer,
                                          ConnectionId connection) {
  std::shared_ptr<Session>& session = sessions_[hello.incarnation()];
  if (!session) {
    session = std::make_shared<Session>();
    session->incarnation = hello.incarnation();
    session->record.set_token(deps_.random());
  }
  absent_.erase({session->record.left_steady_ms(), session->incarnation});
  session->connection = connection;
  session->record.set_application(authorizer.NameFor(hello.application()));
  session->authorizer = std::move(authorizer);
  session->record.clear_left_steady_ms();
  Save(*session);
  return session;
}

void Sessions::Detach(Session& session) {
  session.connection = 0;
  session.record.set_left_steady_ms(deps_.now.steady);
  absent_.emplace(deps_.now.steady, session.incarnation);
  Save(session);
  Schedule();
}

void Sessions::End(Session& session) {
  const uint64_t incarnation = session.incarnation;
  for (const auto& [id, lane] : session.lanes) {
    if (lane.saved) deps_.effects.Erase(records::MarkKey(incarnation, id));
  }
  deps_.effects.Erase(records::SessionKey(incarnation));
  deps_.stream_owners.Release(session.streams);
  absent_.erase({session.record.left_steady_ms(), incarnation});
  sessions_.erase(incarnation);
}

void Sessions::Save(const Session& session) {
  deps_.effects.Put(records::SessionKey(session.incarnation), session.record);
}

void Sessions::Step(Wakeup& wakeup) {
  const Millis keep = absl::ToInt64Milliseconds(deps_.settings.keep_sessions);
  while (!absent_.empty()) {
    const auto [left, incarnation] = *absent_.begin();
    if (left + keep > deps_.now.steady && absent_.size() <= kMaxAbsent) return wakeup.AtSteady(left + keep);
    End(*Find(incarnation));
  }
}

}  // namespace waybill::core
