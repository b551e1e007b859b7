#include "broker/core/calls/ended_sagas.h"

#include <utility>

#include "rpc/wire/ids.h"
#include "rpc/wire/saga_messages.h"
#include "rpc/wire/status.h"
#include "rpc/wire/topics.h"
#include "rpc/wire/utf8.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxPhaseBytes = 200;

}  // namespace

void EndedSagas::Add(const std::string& application, const wire::Message& cause, const wire::SagaEnd& end) {
  if (cause.key().empty()) return;
  admin::EndedSaga record;
  record.mutable_end()->set_ending(end.ending());
  record.mutable_end()->set_phase(std::string(wire::TruncateUtf8(end.phase(), kMaxPhaseBytes)));
  record.mutable_end()->set_undos(end.undos());
  if (end.has_why()) *record.mutable_end()->mutable_why() = wire::Encode(wire::Decode(end.why()), wire::RAN);
  *record.mutable_message() = cause.id();
  record.set_method(cause.method());
  record.set_correlation_id(cause.correlation().empty() ? wire::IdText(cause.id()) : cause.correlation());
  for (const wire::Header& header : cause.headers()) {
    if (cause.source() == wire::kBrokerName && header.name() == wire::kAdminAccountHeader)
      record.set_account(wire::ValidUtf8(header.value()));
  }
  Keep(application, cause.key(), std::move(record));
}

void EndedSagas::AddDropped(const std::string& application, const std::string& key, const std::string& phase,
                            const std::string& account, const std::string& reason) {
  admin::EndedSaga record;
  record.mutable_end()->set_ending(wire::SagaEnd::DROPPED);
  record.mutable_end()->set_phase(std::string(wire::TruncateUtf8(phase, kMaxPhaseBytes)));
  *record.mutable_end()->mutable_why() =
      wire::Encode(absl::CancelledError(reason.empty() ? "dropped by an admin" : reason), wire::RAN);
  record.set_account(account);
  Keep(application, key, std::move(record));
}

// A saga must be able to end on a nearly full disk, so there it goes without its record.
void EndedSagas::Keep(const std::string& application, const std::string& key, admin::EndedSaga record) {
  if (deps_.settings.ended_sagas_bytes == 0 || deps_.settings.keep_ended_sagas == absl::ZeroDuration() ||
      !deps_.disk.AllowsGrowth(records::RetainedBytes(key, record.ByteSizeLong())))
    return;
  record.set_ended_at_ms(deps_.retention.now.wall);
  std::string store_key = records::EndedSagaPrefix(application, key);
  records::AppendNumber(store_key, deps_.retention.now.wall);
  records::AppendNumber(store_key, deps_.retention.effects.next_commit);
  storage::Retained value;
  *value.mutable_ended_saga() = std::move(record);
  retention_.Keep(store_key, value);
}

}  // namespace waybill::core
