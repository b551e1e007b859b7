#include "view/events.h"

#include "view/masking.h"
#include "view/report.h"

namespace waybill::view {

Payload EventDecoder::Masked(const WatchedEvent& event) {
  constexpr size_t kMaxTypes = 1000;
  if (event.omitted_bytes > 0) return {.bytes = "", .hidden_bytes = event.omitted_bytes};
  if (event.type.empty()) return {event.payload};
  if (types_.size() >= kMaxTypes) Forget();
  if (types_.empty()) schemas_ = load_();
  const auto [entry, is_new] = types_.try_emplace(event.type);
  if (is_new) entry->second = Find(event.type);
  return entry->second.Mask(event.payload);
}

void EventDecoder::Forget() {
  types_.clear();
  schemas_.clear();
}

// During a deploy the versions of a type may differ. One that masks something comes first.
PayloadDecoder::Type EventDecoder::Find(const std::string& name) const {
  PayloadDecoder::Type found;
  for (const std::shared_ptr<Schema>& schema : schemas_) {
    const google::protobuf::Descriptor* type = schema->FindType(name);
    if (type == nullptr) continue;
    found = {schema.get(), type};
    if (MayHoldSensitive(*type)) break;
  }
  return found;
}

JsonObject WatchedEventJson(const WatchedEvent& event, const Payload& payload) {
  JsonObject json;
  json.Text("id", event.id.ToString()).Text("topic", event.topic);
  if (!event.type.empty()) json.Text("type", event.type);
  json.Text("source", event.publisher.application()).Text("node", event.id.node());
  if (!event.key.empty()) json.Bytes("key", event.key);
  if (!event.correlation_id.empty()) json.Bytes("correlation_id", event.correlation_id);
  std::vector<JsonObject> headers;
  for (const auto& [name, value] : event.headers) headers.push_back(HeaderJson(name, value));
  if (!headers.empty()) json.Objects("headers", std::move(headers));
  payload.AddTo(json.Time("accepted_at", absl::ToUnixMillis(event.accepted_at)), "payload");
  return json;
}

JsonObject WatchGapJson(const WatchGap& gap) {
  JsonObject json;
  json.Text("node", gap.node);
  if (gap.missed) json.Number("missed", *gap.missed);
  return JsonObject().Object("gap", json.Text("why", gap.why));
}

}  // namespace waybill::view
