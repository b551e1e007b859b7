#include "broker/core/clients/sessions.h"

#include "broker/storage/records/keys.h"

namespace waybill::core {
namespace {

// Bounds memory when short-lived clients die without a goodbye. The longest absent go first.
constexpr size_t kMaxAbsent = 100'000;

}  // namespace

Sessions::Sessions(Commons& commons, const records::Snapshot& snapshot)
    : Task(commons.agenda), commons_(commons) {
  for (const auto& [incarnation, saved] : snapshot.sessions) {
    Session& session = *(sessions_[incarnation] = std::make_shared<Session>());
    session.incarnation = incarnation;
    session.record = saved.record;
    for (const auto& [lane, mark] : saved.marks)
      session.lanes[lane] = {.mark = wire::LaneMark(mark), .saved = true};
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

std::shared_ptr<Session> Sessions::Attach(const wire::Hello& hello, Permit permit, ConnectionId connection) {
  std::shared_ptr<Session>& session = sessions_[hello.incarnation()];
  if (!session) {
    session = std::make_shared<Session>();
    session->incarnation = hello.incarnation();
    session->record.set_token(commons_.random());
  }
  absent_.erase({session->record.left_steady_ms(), session->incarnation});
  session->connection = connection;
  session->record.set_application(permit.NameFor(hello.application()));
  session->permit = std::move(permit);
  session->record.clear_left_steady_ms();
  Save(*session);
  return session;
}

void Sessions::Detach(Session& session) {
  session.connection = 0;
  session.record.set_left_steady_ms(commons_.now.steady);
  absent_.emplace(commons_.now.steady, session.incarnation);
  Save(session);
  Stir();
}

void Sessions::End(Session& session) {
  const uint64_t incarnation = session.incarnation;
  for (const auto& [id, lane] : session.lanes) {
    if (lane.saved) commons_.effects.Erase(records::MarkKey(incarnation, id));
  }
  commons_.effects.Erase(records::SessionKey(incarnation));
  absent_.erase({session.record.left_steady_ms(), incarnation});
  sessions_.erase(incarnation);
}

void Sessions::Save(const Session& session) {
  commons_.effects.Put(records::SessionKey(session.incarnation), session.record);
}

void Sessions::Step(Wake& wake) {
  const Millis keep = absl::ToInt64Milliseconds(commons_.settings.keep_sessions);
  while (!absent_.empty()) {
    const auto [left, incarnation] = *absent_.begin();
    if (left + keep > commons_.now.steady && absent_.size() <= kMaxAbsent) return wake.AtSteady(left + keep);
    End(*Find(incarnation));
  }
}

}  // namespace waybill::core
