#include "broker/gateways/otlp/encoding.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "broker/gateways/otlp/otlp.pb.h"

namespace waybill::otlp {
namespace {

using Attributes = google::protobuf::RepeatedPtrField<proto::KeyValue>;
using Kind = core::Span::Kind;

// One byte that is not UTF-8 would make a collector refuse the whole request.
std::string PlainText(const std::string& bytes) {
  constexpr size_t kMaxBytes = 256;
  std::string text = bytes.substr(0, kMaxBytes);
  std::ranges::replace_if(text, [](char c) { return !absl::ascii_isprint(c); }, '?');
  return text;
}

std::string BigEndian(uint64_t number) {
  std::string bytes;
  for (int shift = 56; shift >= 0; shift -= 8) bytes.push_back(static_cast<char>(number >> shift));
  return bytes;
}

proto::AnyValue& AddAttribute(Attributes& attributes, const char* key) {
  proto::KeyValue& attribute = *attributes.Add();
  attribute.set_key(key);
  return *attribute.mutable_value();
}

void AddText(Attributes& attributes, const char* key, const std::string& text) {
  if (key != nullptr && !text.empty()) AddAttribute(attributes, key).set_string_value(PlainText(text));
}

// How one kind of span appears.
struct Appearance {
  std::string name;
  proto::Span::SpanKind kind;
  // The attribute that takes Span::detail.
  const char* detail_key;
};

Appearance AppearanceOf(const core::Span& span) {
  const std::string subject = span.method.empty() ? "message" : span.method;
  switch (span.kind) {
    case Kind::kSend:
      return {"send " + subject, proto::Span::SPAN_KIND_PRODUCER, nullptr};
    case Kind::kCall:
      return {"call " + subject, proto::Span::SPAN_KIND_SERVER, nullptr};
    case Kind::kWait:
      return {"wait for " + span.detail, proto::Span::SPAN_KIND_INTERNAL, "waybill.wait"};
    case Kind::kHop:
      return {"hop to " + span.node, proto::Span::SPAN_KIND_INTERNAL, "waybill.from_node"};
    case Kind::kAttempt:
      return {"attempt " + subject, proto::Span::SPAN_KIND_CONSUMER, "waybill.instance"};
    case Kind::kDeadLetter:
      break;
  }
  return {"dead letter", proto::Span::SPAN_KIND_INTERNAL, "waybill.reason"};
}

void EncodeSpan(const core::Span& span, proto::Span& out) {
  const Appearance appearance = AppearanceOf(span);
  out.set_trace_id(BigEndian(span.trace.high) + BigEndian(span.trace.low));
  out.set_span_id(BigEndian(span.id));
  if (span.parent != 0) out.set_parent_span_id(BigEndian(span.parent));
  out.set_name(PlainText(appearance.name));
  out.set_kind(appearance.kind);
  out.set_start_time_unix_nano(static_cast<uint64_t>(span.start_us) * 1000);
  out.set_end_time_unix_nano(static_cast<uint64_t>(span.end_us) * 1000);

  Attributes& attributes = *out.mutable_attributes();
  AddText(attributes, "messaging.system", "waybill");
  AddText(attributes, "messaging.message.id", span.message_id);
  AddText(attributes, "messaging.destination.name", span.destination);
  AddText(attributes, "waybill.source", span.source);
  AddText(attributes, "waybill.method", span.method);
  AddText(attributes, "waybill.node", span.node);
  AddText(attributes, appearance.detail_key, span.detail);
  if (span.attempt > 0) AddAttribute(attributes, "waybill.attempt").set_int_value(span.attempt);
  if (span.code == absl::StatusCode::kOk) return;
  const std::string code = absl::StatusCodeToString(span.code);
  AddText(attributes, "error.type", code);
  out.mutable_status()->set_code(proto::Status::STATUS_CODE_ERROR);
  out.mutable_status()->set_message(code);
}

}  // namespace

std::string EncodeRequest(const std::string& service_name, const std::string& node,
                          const std::vector<core::Span>& spans) {
  proto::ExportTraceServiceRequest request;
  proto::ResourceSpans& all = *request.add_resource_spans();
  Attributes& resource = *all.mutable_resource()->mutable_attributes();
  AddText(resource, "service.name", service_name);
  AddText(resource, "service.instance.id", node);
  AddText(resource, "service.version", WAYBILL_VERSION);
  proto::ScopeSpans& scope = *all.add_scope_spans();
  scope.mutable_scope()->set_name("waybill");
  scope.mutable_scope()->set_version(WAYBILL_VERSION);
  for (const core::Span& span : spans) EncodeSpan(span, *scope.add_spans());
  return request.SerializeAsString();
}

uint64_t RejectedIn(const std::string& response) {
  proto::ExportTraceServiceResponse parsed;
  return parsed.ParseFromString(response) ? std::max<int64_t>(0, parsed.partial_success().rejected_spans())
                                          : 0;
}

}  // namespace waybill::otlp
