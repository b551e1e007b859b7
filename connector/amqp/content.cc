#include "connector/amqp/content.h"

#include <array>
#include <optional>
#include <span>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "connector/amqp/server.h"

namespace waybill::connector::amqp {
namespace {

// What a Waybill message has, and AMQP has no property for.
constexpr std::array kOwnHeaders{std::pair("waybill-key", &Parcel::key),
                                 std::pair("waybill-topic", &Parcel::topic)};

struct Property {
  const char* name;
  amqp_flags_t flag;
  amqp_bytes_t amqp_basic_properties_t::* theirs;
  std::string Parcel::* ours;
};

constexpr std::array<Property, 4> kProperties{{
    {"the message id", AMQP_BASIC_MESSAGE_ID_FLAG, &amqp_basic_properties_t::message_id, &Parcel::id},
    {"the method", AMQP_BASIC_TYPE_FLAG, &amqp_basic_properties_t::type, &Parcel::method},
    {"the correlation id", AMQP_BASIC_CORRELATION_ID_FLAG, &amqp_basic_properties_t::correlation_id,
     &Parcel::correlation_id},
    {"the content type", AMQP_BASIC_CONTENT_TYPE_FLAG, &amqp_basic_properties_t::content_type,
     &Parcel::content_type},
}};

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

amqp_table_entry_t Header(amqp_bytes_t name, const std::string& value) {
  return {.key = name, .value = {.kind = AMQP_FIELD_KIND_UTF8, .value = {.bytes = Bytes(value)}}};
}

absl::Status CheckShort(const char* what, const std::string& text) {
  if (text.size() <= kMaxNameBytes) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(what, " has ", text.size(), " bytes, over AMQP's limit of ", kMaxNameBytes));
}

}  // namespace

Parcel ParcelOf(const amqp_message_t& message) {
  const amqp_basic_properties_t& properties = message.properties;
  Parcel parcel{.payload = Text(message.body)};
  for (const Property& property : kProperties) {
    if ((properties._flags & property.flag) != 0) parcel.*property.ours = Text(properties.*property.theirs);
  }
  if ((properties._flags & AMQP_BASIC_HEADERS_FLAG) == 0) return parcel;
  for (const amqp_table_entry_t& header :
       std::span(properties.headers.entries, properties.headers.num_entries)) {
    if (std::optional<std::string> text = TextOf(header.value))
      parcel.headers[Text(header.key)] = *std::move(text);
  }
  for (const auto& [name, member] : kOwnHeaders) {
    if (auto header = parcel.headers.extract(name)) parcel.*member = std::move(header.mapped());
  }
  return parcel;
}

absl::Status CheckFits(const Parcel& parcel) {
  absl::Status status;
  for (const Property& property : kProperties)
    status.Update(CheckShort(property.name, parcel.*property.ours));
  for (const auto& [name, value] : parcel.headers) status.Update(CheckShort("a header's name", name));
  return status;
}

Properties::Properties(const Parcel& parcel) {
  properties_._flags = AMQP_BASIC_DELIVERY_MODE_FLAG;
  properties_.delivery_mode = AMQP_DELIVERY_PERSISTENT;
  for (const Property& property : kProperties) {
    if ((parcel.*property.ours).empty()) continue;
    properties_._flags |= property.flag;
    properties_.*property.theirs = Bytes(parcel.*property.ours);
  }
  for (const auto& [name, value] : parcel.headers) headers_.push_back(Header(Bytes(name), value));
  for (const auto& [name, member] : kOwnHeaders) {
    if (!(parcel.*member).empty()) headers_.push_back(Header(amqp_cstring_bytes(name), parcel.*member));
  }
  if (headers_.empty()) return;
  properties_._flags |= AMQP_BASIC_HEADERS_FLAG;
  properties_.headers = {static_cast<int>(headers_.size()), headers_.data()};
}

}  // namespace waybill::connector::amqp
