#include "broker/core/admin/saga_requests.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/core/admin/admin_messages.h"
#include "broker/core/application/application.h"
#include "broker/core/common/digest.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/admin_requests.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/saga_messages.h"
#include "rpc/wire/topics.h"
#include "waybill/builtin.pb.h"

namespace waybill::core {
namespace {

using admin::SagaChange;

constexpr uint32_t kDefaultEndedSagas = 100;
constexpr uint32_t kMaxEndedSagas = 1000;
constexpr size_t kMaxSagaStateBytesRead = 64 * kMiB;
constexpr size_t kMaxSagaReasonBytes = 1024;

std::string MethodSentBy(const SagaChange& change) {
  return change.action() == SagaChange::SEND ? change.method() : wire::kCompensateMethod;
}

absl::Status CheckSagaChange(const SagaChange& change, uint64_t max_message_bytes) {
  if (change.action() == SagaChange::NO_ACTION || !SagaChange::Action_IsValid(change.action()))
    return absl::InvalidArgumentError("say what to do with the sagas: send, compensate or drop");
  if (change.sagas().empty() || change.sagas_size() > wire::kMaxSelected)
    return absl::InvalidArgumentError(absl::StrCat("choose 1 to ", wire::kMaxSelected, " sagas"));
  if (std::max(change.reason().size(), change.phase().size()) > kMaxSagaReasonBytes)
    return absl::InvalidArgumentError(
        absl::StrCat("a reason or a phase has at most ", kMaxSagaReasonBytes, " bytes"));
  if (change.action() != SagaChange::SEND && !change.method().empty())
    return absl::InvalidArgumentError("a method goes only with sending an event");
  absl::Status status = wire::CheckMethodName(MethodSentBy(change));
  for (const SagaChange::Saga& saga : change.sagas()) {
    if (saga.key().empty() || saga.key().size() > wire::kMaxKeyBytes)
      return absl::InvalidArgumentError(absl::StrCat("a saga's key has 1 to ", wire::kMaxKeyBytes, " bytes"));
    status.Update(wire::CheckPayloadSize(saga.payload().size(), max_message_bytes));
  }
  return status;
}

// A change is remembered as an idempotency key of the broker itself.
std::string SagaChangeKey(const SagaChange& change, const SagaChange::Saga& saga) {
  const uint64_t digest = Digest({absl::StrCat(change.action(), " ", change.request_id().size(), " "),
                                  change.request_id(), change.method(), " ", saga.payload()});
  return records::FirstCallKey(wire::kBrokerName, change.application(),
                               records::EncodeNumber(digest) + saga.key());
}

bool IsSelectedEnd(const admin::StateSelection& selection, const admin::EndedSaga& saga) {
  return saga.key().starts_with(selection.key_prefix()) &&
         (selection.phase().empty() || selection.phase() == saga.end().phase()) &&
         (selection.ending() == wire::SagaEnd::NO_ENDING || selection.ending() == saga.end().ending());
}

}  // namespace

std::optional<std::string> SagaPhaseOf(const wire::State& state) {
  SagaState saga;
  if (state.type() != saga.GetTypeName() || !saga.ParseFromString(state.value())) return std::nullopt;
  return saga.phase();
}

absl::Status SagaRequests::ListEnded(const admin::StateSelection& selection,
                                     const AdminResponder& responder) {
  if (const auto known = deps_.applications.Get(selection.application()); !known.ok()) return known.status();
  if (selection.key().size() > wire::kMaxKeyBytes) return absl::InvalidArgumentError("the key is too long");
  const std::string prefix = selection.key().empty()
                                 ? records::Prefix(records::Kind::kEndedSaga, selection.application())
                                 : records::EndedSagaPrefix(selection.application(), selection.key());
  deps_.effects.ReadThen(
      lifetime(),
      [range = records::Range{.begin = prefix + selection.cursor(), .end = records::PrefixEnd(prefix)}](
          records::Reader& reader) { return reader.GetPage<storage::Retained>(range); },
      [this, selection, prefix, responder](records::Page<records::StoreValue<storage::Retained>>& page) {
        const uint32_t limit =
            selection.limit() == 0 ? kDefaultEndedSagas : std::min(selection.limit(), kMaxEndedSagas);
        admin::Response response;
        for (records::StoreValue<storage::Retained>& fetched : page.items) {
          storage::Retained* value = fetched.Current(deps_.effects.writes);
          if (value == nullptr) continue;
          admin::EndedSaga& saga = *value->mutable_ended_saga();
          saga.set_key(records::UserKeyOf(fetched.key()));
          if (!IsSelectedEnd(selection, saga)) continue;
          if (std::cmp_equal(response.ended_sagas_size(), limit)) {
            page.next = fetched.key();
            break;
          }
          *response.add_ended_sagas() = std::move(saga);
        }
        if (page.next) response.set_cursor(page.next->substr(prefix.size()));
        responder.Answer(std::move(response));
      });
  return absl::OkStatus();
}

absl::Status SagaRequests::CheckCanChange(const SagaChange& change) const {
  const absl::StatusOr<Application*> application = deps_.applications.Get(change.application());
  if (!application.ok() || change.action() == SagaChange::DROP) return application.status();
  if (!deps_.disk.AllowsNewMessage(change.ByteSizeLong()))
    return absl::ResourceExhaustedError("the disk is too full to send messages to sagas");
  // A message that nobody takes would hold up its saga's key until it has used up its attempts.
  const Instances& instances = (*application)->instances();
  if (instances.AnyActive() == nullptr || instances.AnyWith(MethodSentBy(change)) != nullptr)
    return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(
      "no instance of \"", change.application(), "\" ",
      change.action() == SagaChange::SEND ? "takes " + change.method()
                                          : "can be told to compensate; build it with release 0.2 or later"));
}

std::vector<SagaRequests::Stored> SagaRequests::Read(const SagaChange& change, records::Reader& reader) {
  std::vector<Stored> all;
  size_t bytes = 0;
  for (const SagaChange::Saga& saga : change.sagas()) {
    if (bytes >= kMaxSagaStateBytesRead) break;
    all.push_back({reader.Get<wire::State>(records::StateKey(change.application(), saga.key())),
                   reader.Get<storage::Retained>(SagaChangeKey(change, saga))});
    if (const wire::State* state = reader.Peek(all.back().state)) bytes += state->value().size();
  }
  return all;
}

absl::Status SagaRequests::Change(const SagaChange& change, const std::string& account,
                                  const AdminResponder& responder) {
  if (absl::Status valid = CheckSagaChange(change, deps_.settings.max_message_bytes); !valid.ok())
    return valid;
  deps_.effects.ReadThen(
      lifetime(), [change](records::Reader& reader) { return Read(change, reader); },
      [this, change, account, responder](std::vector<Stored>& stored) {
        if (const absl::Status possible = CheckCanChange(change); !possible.ok())
          return responder.Fail(possible);
        admin::Response response;
        for (int i = 0; i < change.sagas_size(); ++i) {
          std::string why = i < std::ssize(stored)
                                ? ChangeOne(change, change.sagas(i), stored[i], account)
                                : "the sagas have too much state for one request; ask again";
          if (why.empty()) continue;
          admin::SkippedSaga& skipped = *response.add_skipped_sagas();
          skipped.set_key(change.sagas(i).key());
          skipped.set_why(std::move(why));
        }
        response.set_affected(change.sagas_size() - response.skipped_sagas_size());
        responder.Answer(std::move(response));
      });
  return absl::OkStatus();
}

std::string SagaRequests::ChangeOne(const SagaChange& change, const SagaChange::Saga& saga, Stored& stored,
                                    const std::string& account) {
  if (IsRepeatedChange(stored.earlier_change.Current(deps_.effects.writes), change.request_id(),
                       deps_.now.steady))
    return "this change has been made to it already";
  const wire::State* state = stored.state.Current(deps_.effects.writes);
  const std::optional<std::string> phase = state == nullptr ? std::nullopt : SagaPhaseOf(*state);
  if (!phase) return "no saga runs for this key";
  if (!change.phase().empty() && change.phase() != *phase) return "it is in " + *phase;
  if (change.action() != SagaChange::DROP) {
    Send(change, saga, account);
  } else if (deps_.applications.Find(change.application())->IsHandling(saga.key())) {
    // The handler's outcome would write the state again.
    return "a handler is running for this key; try again";
  } else {
    deps_.effects.Erase(stored.state.key());
    deps_.ended_sagas.AddDropped(change.application(), saga.key(), *phase, account, change.reason());
  }
  deps_.idempotency.Grant({.key = stored.earlier_change.key(), .call = {}});
  return "";
}

void SagaRequests::Send(const SagaChange& change, const SagaChange::Saga& saga, const std::string& account) {
  wire::Message message = ComposeForAdmin(deps_.pending_sends, deps_.settings, change.application(), account);
  message.set_method(MethodSentBy(change));
  message.set_key(saga.key());
  if (change.action() == SagaChange::SEND) {
    message.set_payload(saga.payload());
  } else {
    AddHeader(message, wire::kCompensateReasonHeader, change.reason());
    AddHeader(message, wire::kCompensatePhaseHeader, change.phase());
  }
  deps_.pending_sends.Add(std::move(message));
}

}  // namespace waybill::core
