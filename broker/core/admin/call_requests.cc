#include "broker/core/admin/call_requests.h"

#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "broker/core/calls/result_store.h"
#include "broker/core/common/origin_fields.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "waybill/address.h"
#include "waybill/storage.pb.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxOpenAdminCalls = 1000;

admin::Response ResponseWith(const wire::Result& result) {
  admin::Response response;
  admin::CallOutcome& outcome = *response.mutable_call();
  *outcome.mutable_id() = result.id();
  if (result.has_error()) {
    *outcome.mutable_error() = result.error();
  } else {
    outcome.set_reply(result.payload());
  }
  return response;
}

}  // namespace

CallRequests::CallRequests(const Deps& deps) : Task(deps.scheduler), deps_(deps) {
  deps.calls.SetLocalCaller(*this);
}

absl::Status CallRequests::Check(const wire::Message& message) const {
  absl::Status status = Address(message.destination()).Check();
  status.Update(wire::CheckName("application", message.source()));
  if (!wire::Rule_IsValid(message.rule()) || !message.topic().empty() || message.has_continuation())
    status.Update(
        absl::InvalidArgumentError("such a call needs a delivery rule, and no topic or continuation"));
  if (message.streaming() != wire::UNARY)
    status.Update(absl::InvalidArgumentError("a call through the admin API cannot stream"));
  if (!status.ok()) return status;
  status = wire::CheckMessage(message, message.rule(), deps_.settings.max_message_bytes);
  if (message.rule() != wire::DIRECT) return status;
  if (message.ttl_ms() <= 0) status.Update(absl::InvalidArgumentError("a direct call needs a time limit"));
  if (open_.size() >= kMaxOpenAdminCalls) {
    status.Update(absl::ResourceExhaustedError(
        absl::StrCat(kMaxOpenAdminCalls, " direct calls through the admin API are open already")));
  }
  return status;
}

absl::Status CallRequests::Call(wire::Message message, const AdminResponder& responder) {
  if (absl::Status valid = Check(message); !valid.ok()) return valid;
  SetOrigin(message, deps_.settings, deps_.now.wall, std::string(message.source()), message.rule());
  message.clear_undoable();
  message.clear_undo();
  message.clear_routed_to();
  if (message.rule() != wire::DIRECT) {
    Enqueue(std::move(message), responder);
    return absl::OkStatus();
  }
  *message.mutable_id() = deps_.pending_sends.NextId();
  const CallKey key{DirectCalls::kLocalCaller, message.id().stream(), message.id().number()};
  open_.emplace(key.number, responder);
  deps_.router.Call(key, std::move(message));
  return absl::OkStatus();
}

void CallRequests::Enqueue(wire::Message message, const AdminResponder& responder) {
  wire::Batch keys;
  keys.set_destination(message.destination());
  keys.add_messages()->set_idempotency_key(message.idempotency_key());
  const std::string source = message.source();
  deps_.idempotency.LookUp(
      lifetime(), source, keys,
      [this, message = std::move(message), responder](Idempotency::Found& found) mutable {
        const absl::StatusOr<wire::Id> id = AcceptOnce(std::move(message), found);
        if (!id.ok()) return responder.Fail(id.status());
        admin::Response response;
        *response.mutable_call()->mutable_id() = *id;
        responder.Answer(std::move(response));
      });
}

absl::StatusOr<wire::Id> CallRequests::AcceptOnce(wire::Message message, Idempotency::Found& found) {
  wire::Id id = *message.mutable_id() = deps_.pending_sends.NextId();
  std::optional<Idempotency::Claim> claim;
  if (!message.idempotency_key().empty()) {
    claim = deps_.idempotency.ClaimOf(message);
    const auto original = deps_.idempotency.Original(*claim, found);
    if (!original.ok()) return original.status();
    if (const std::optional<storage::FirstCall>& first = *original) return first->id();
  }
  if (const absl::StatusOr<size_t> copies = deps_.router.Accept(std::move(message)); !copies.ok())
    return copies.status();
  if (claim) deps_.idempotency.Grant(*std::move(claim));
  return id;
}

wire::Result& CallRequests::StartResult(const CallKey& key) {
  Schedule();
  wire::Result& result = ended_.emplace_back(open_.extract(key.number).mapped(), wire::Result()).second;
  result.mutable_id()->set_stream(key.stream);
  result.mutable_id()->set_number(key.number);
  return result;
}

void CallRequests::Step(Wakeup& /*wakeup*/) {
  for (auto& [responder, result] : std::exchange(ended_, {})) {
    result.mutable_id()->set_node(deps_.settings.node);
    responder.Answer(ResponseWith(result));
  }
}

void CallRequests::PeekResult(const wire::Id& id, const AdminResponder& responder) {
  deps_.effects.ReadThen(
      lifetime(), [id](records::Reader& reader) { return ResultStore::Read(reader, id); },
      [this, id, responder](ResultStore::Found& found) {
        const storage::Retained* kept = found.value.Current(deps_.effects.writes);
        if (kept != nullptr && kept->has_result()) return responder.Answer(ResponseWith(kept->result()));
        responder.Fail(absl::NotFoundError(absl::StrCat(
            "node \"", deps_.settings.node, "\" keeps no result of ", wire::Quoted(wire::IdText(id)))));
      });
}

}  // namespace waybill::core
