#include "connector/amqp/content.h"

#include <array>
#include <optional>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "connector/amqp/server.h"
#include "rpc/wire/names.h"

namespace waybill::connector::amqp {
namespace {

// What a Waybill message has, and AMQP has no property for.
constexpr std::array kOwnHeaders{std::pair("waybill-key", &Message::key),
                                 std::pair("waybill-topic", &Message::topic)};

struct Property {
  const char* name;
  amqp_flags_t flag;
  amqp_bytes_t amqp_basic_properties_t::* amqp_field;
  std::string Message::* message_field;
};

constexpr std::array<Property, 4> kProperties{{
    {"the message id", AMQP_BASIC_MESSAGE_ID_FLAG, &amqp_basic_properties_t::message_id, &Message::id},
    {"the method", AMQP_BASIC_TYPE_FLAG, &amqp_basic_properties_t::type, &Message::method},
    {"the correlation id", AMQP_BASIC_CORRELATION_ID_FLAG, &amqp_basic_properties_t::correlation_id,
     &Message::correlation_id},
    {"the content type", AMQP_BASIC_CONTENT_TYPE_FLAG, &amqp_basic_properties_t::content_type,
     &Message::content_type},
}};

// Properties that a Waybill message has no place for.
constexpr std::array<std::pair<amqp_flags_t, const char*>, 3> kOmittedProperties{
    {{AMQP_BASIC_REPLY_TO_FLAG, "the property reply_to"},
     {AMQP_BASIC_EXPIRATION_FLAG, "the property expiration"},
     {AMQP_BASIC_PRIORITY_FLAG, "the property priority"}}};

std::optional<std::string> TextOf(const amqp_field_value_t& field) {
  const auto& value = field.value;
  switch (field.kind) {
    case AMQP_FIELD_KIND_UTF8:
    case AMQP_FIELD_KIND_BYTES:
      return Text(value.bytes);
    case AMQP_FIELD_KIND_BOOLEAN:
      return value.boolean != 0 ? "true" : "false";
    case AMQP_FIELD_KIND_I8:
      return std::to_string(value.i8);
    case AMQP_FIELD_KIND_U8:
      return std::to_string(value.u8);
    case AMQP_FIELD_KIND_I16:
      return std::to_string(value.i16);
    case AMQP_FIELD_KIND_U16:
      return std::to_string(value.u16);
    case AMQP_FIELD_KIND_I32:
      return std::to_string(value.i32);
    case AMQP_FIELD_KIND_U32:
      return std::to_string(value.u32);
    case AMQP_FIELD_KIND_I64:
      return std::to_string(value.i64);
    case AMQP_FIELD_KIND_U64:
    case AMQP_FIELD_KIND_TIMESTAMP:
      return std::to_string(value.u64);
    case AMQP_FIELD_KIND_F32:
      return absl::StrFormat("%.9g", value.f32);
    case AMQP_FIELD_KIND_F64:
      return absl::StrFormat("%.17g", value.f64);
    default:
      return std::nullopt;
  }
}

void ReadHeaders(const amqp_basic_properties_t& properties, Message& message) {
  for (const amqp_table_entry_t& header : HeadersOf(properties)) {
    if (IsDeliveryCounter(header)) continue;
    if (std::optional<std::string> text = TextOf(header.value)) {
      message.headers[Text(header.key)] = *std::move(text);
    } else {
      message.omitted.push_back("the header " + wire::Quoted(Text(header.key)));
    }
  }
  for (const auto& [name, member] : kOwnHeaders) {
    if (auto header = message.headers.extract(name)) message.*member = std::move(header.mapped());
  }
}

absl::Status CheckShort(const char* what, const std::string& text) {
  if (text.size() <= kMaxNameBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(what, " has ", text.size(), " bytes, over AMQP's limit of ", kMaxNameBytes));
}

}  // namespace

std::span<const amqp_table_entry_t> HeadersOf(const amqp_basic_properties_t& properties) {
  if ((properties._flags & AMQP_BASIC_HEADERS_FLAG) == 0) return {};
  return {properties.headers.entries, static_cast<size_t>(properties.headers.num_entries)};
}

amqp_table_entry_t TextHeader(amqp_bytes_t name, const std::string& value) {
  return {.key = name, .value = {.kind = AMQP_FIELD_KIND_UTF8, .value = {.bytes = Bytes(value)}}};
}

bool IsDeliveryCounter(const amqp_table_entry_t& header) {
  const std::string name = Text(header.key);
  return name == "x-delivery-count" || name == "x-acquired-count";
}

int64_t DeliveryCountOf(const amqp_message_t& content) {
  for (const amqp_table_entry_t& header : HeadersOf(content.properties)) {
    int64_t count = 0;
    if (IsDeliveryCounter(header) && absl::SimpleAtoi(TextOf(header.value).value_or(""), &count))
      return count;
  }
  return 0;
}

Message MessageOf(const amqp_message_t& content) {
  const amqp_basic_properties_t& properties = content.properties;
  const auto has = [&](amqp_flags_t flag) { return (properties._flags & flag) != 0; };
  Message message{.payload = Text(content.body)};
  for (const Property& property : kProperties) {
    if (has(property.flag)) message.*property.message_field = Text(properties.*property.amqp_field);
  }
  for (const auto& [flag, name] : kOmittedProperties) {
    if (has(flag)) message.omitted.emplace_back(name);
  }
  ReadHeaders(properties, message);
  if (has(AMQP_BASIC_CONTENT_ENCODING_FLAG))
    message.headers[kContentEncodingHeader] = Text(properties.content_encoding);
  return message;
}

absl::Status CheckPropertyLengths(const Message& message) {
  absl::Status status;
  for (const Property& property : kProperties)
    status.Update(CheckShort(property.name, message.*property.message_field));
  for (const auto& [name, value] : message.headers) status.Update(CheckShort("a header's name", name));
  return status;
}

Properties::Properties(const Message& message) {
  properties_._flags = AMQP_BASIC_DELIVERY_MODE_FLAG;
  properties_.delivery_mode = AMQP_DELIVERY_PERSISTENT;
  for (const Property& property : kProperties) {
    if ((message.*property.message_field).empty()) continue;
    properties_._flags |= property.flag;
    properties_.*property.amqp_field = Bytes(message.*property.message_field);
  }
  // A typed call's payload has the content type that the connector gave it, whatever its headers say.
  if (message.content_type.empty()) {
    SetFromHeader(message.headers, kContentTypeHeader, AMQP_BASIC_CONTENT_TYPE_FLAG,
                  properties_.content_type);
    SetFromHeader(message.headers, kContentEncodingHeader, AMQP_BASIC_CONTENT_ENCODING_FLAG,
                  properties_.content_encoding);
  }
  for (const auto& [name, value] : message.headers) headers_.push_back(TextHeader(Bytes(name), value));
  for (const auto& [name, member] : kOwnHeaders) {
    if (!(message.*member).empty()) headers_.push_back(TextHeader(amqp_cstring_bytes(name), message.*member));
  }
  if (headers_.empty()) return;
  properties_._flags |= AMQP_BASIC_HEADERS_FLAG;
  properties_.headers = {static_cast<int>(headers_.size()), headers_.data()};
}

// The header stays among the AMQP headers too, so a value that is too long for a property still arrives.
void Properties::SetFromHeader(const Headers& headers, const char* name, amqp_flags_t flag,
                               amqp_bytes_t& property) {
  for (const auto& [header, value] : headers) {
    if (!absl::EqualsIgnoreCase(header, name) || value.empty() || value.size() > kMaxNameBytes) continue;
    properties_._flags |= flag;
    property = Bytes(value);
  }
}

}  // namespace waybill::connector::amqp
