#include "view/sagas.h"

#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "rpc/common/encoding.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/limits.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"
#include "view/payloads.h"
#include "view/report.h"
#include "view/schema.h"
#include "waybill/options.pb.h"

namespace waybill::view {
namespace {

// The events for all sagas are in memory together, and over HTTP that is the broker's memory.
constexpr size_t kMaxSagaEventsMiB = 256;

absl::StatusOr<const google::protobuf::Descriptor*> EventTypeOf(const Schema& schema,
                                                                const std::string& method) {
  if (!method.starts_with(wire::kEventMethodPrefix)) {
    const auto found = schema.FindMethod(method);
    if (!found.ok()) return found.status();
    return (*found)->input_type();
  }
  const std::string name = method.substr(wire::kEventMethodPrefix.size());
  if (const google::protobuf::Descriptor* type = schema.FindType(name)) return type;
  return absl::NotFoundError(absl::StrCat("the application knows no type ", wire::Quoted(name),
                                          "; write a method as pkg.Service/Method"));
}

absl::Status AddEventPayloads(const Admin& admin, SagaChangeRequest& request) {
  admin::SagaChange& change = request.change;
  if (change.method().empty()) return absl::InvalidArgumentError("name the event's method");
  if (change.method().find('/') == std::string::npos)
    change.set_method(std::string(wire::kEventMethodPrefix) + change.method());
  const auto schema =
      Schema::Fetch(admin, Receiver::At(change.application(), request.node).address, request.node);
  if (!schema.ok()) return schema.status();
  const absl::StatusOr<const google::protobuf::Descriptor*> type = EventTypeOf(**schema, change.method());
  if (!type.ok()) return type.status();
  size_t bytes = 0;
  for (admin::SagaChange::Saga& saga : *change.mutable_sagas()) {
    const auto event = (*schema)->FromJson(**type, WithKeyField(request.event, **type, saga.key()));
    if (!event.ok()) return event.status();
    absl::StatusOr<std::string> payload = internal::EncodePayload(**event);
    if (!payload.ok()) return payload.status();
    bytes += payload->size();
    if (bytes > (kMaxSagaEventsMiB << 20)) {
      return absl::InvalidArgumentError(absl::StrCat("the events for ", change.sagas_size(),
                                                     " sagas take more than ", kMaxSagaEventsMiB,
                                                     " MiB; choose fewer sagas by their keys"));
    }
    saga.set_payload(*std::move(payload));
  }
  return absl::OkStatus();
}

}  // namespace

JsonValue WithKeyField(JsonValue event, const google::protobuf::Descriptor& type, const std::string& key) {
  for (int i = 0; i < type.field_count() && event.kind == JsonValue::Kind::kObject; ++i) {
    const google::protobuf::FieldDescriptor& field = *type.field(i);
    if (field.is_repeated() || !field.options().GetExtension(waybill::field).key()) continue;
    std::erase_if(event.items, [&](const JsonValue& member) {
      return member.name == field.name() || member.name == field.json_name();
    });
    const bool is_bytes = field.type() == google::protobuf::FieldDescriptor::TYPE_BYTES;
    event.items.push_back({.kind = JsonValue::Kind::kText,
                           .text = is_bytes ? absl::Base64Escape(key) : key,
                           .name = std::string(field.json_name())});
  }
  return event;
}

std::string EndingName(wire::SagaEnd::Ending ending) {
  if (ending == wire::SagaEnd::NO_ENDING || !wire::SagaEnd::Ending_IsValid(ending)) return "unknown";
  return absl::AsciiStrToLower(wire::SagaEnd::Ending_Name(ending));
}

JsonObject EndedSagaJson(const admin::EndedSaga& saga) {
  JsonObject json;
  json.Bytes("key", saga.key())
      .Text("ending", EndingName(saga.end().ending()))
      .Text("phase", saga.end().phase());
  json.Time("ended_at", saga.ended_at_ms());
  if (saga.end().has_why()) json.Object("why", ErrorJson(saga.end().why()));
  json.Number("undos", saga.end().undos());
  if (saga.has_message()) json.Text("message", wire::IdText(saga.message()));
  if (!saga.method().empty()) json.Text("method", saga.method());
  if (!saga.correlation_id().empty()) json.Bytes("correlation_id", saga.correlation_id());
  if (!saga.account().empty()) json.Text("account", saga.account());
  return json;
}

JsonObject SagaChangeJson(const admin::Response& response) {
  const auto skipped_json = [](const admin::SkippedSaga& saga) {
    return JsonObject().Bytes("key", saga.key()).Text("why", saga.why());
  };
  return JsonObject()
      .Number("affected", response.affected())
      .Objects("skipped", EachAsJson(response.skipped_sagas(), skipped_json));
}

absl::StatusOr<admin::Response> ChangeSagas(const Admin& admin, SagaChangeRequest request) {
  admin::SagaChange& change = request.change;
  if (request.keys.empty()) {
    if (change.phase().empty())
      return absl::InvalidArgumentError("choose the sagas, by their keys or by a phase");
    absl::StatusOr<std::vector<std::string>> keys =
        admin.SagasIn(change.application(), change.phase(), request.node);
    if (!keys.ok()) return keys.status();
    request.keys = *std::move(keys);
  }
  for (std::string& key : request.keys) {
    if (key.empty() || key.size() > wire::kMaxKeyBytes)
      return absl::InvalidArgumentError(absl::StrCat("a saga's key has 1 to ", wire::kMaxKeyBytes, " bytes"));
    change.add_sagas()->set_key(std::move(key));
  }
  if (change.action() == admin::SagaChange::SEND) {
    if (absl::Status encoded = AddEventPayloads(admin, request); !encoded.ok()) return encoded;
  }
  return admin.ChangeSagas(std::move(change), request.node);
}

}  // namespace waybill::view
