#include "broker/gateways/http/outline.h"

namespace waybill::http {

namespace pb = google::protobuf;

Outline::Outline(const view::Schema& schema) {
  std::vector<const pb::Descriptor*> unread;
  for (const std::string& name : schema.services()) {
    const pb::ServiceDescriptor* service = schema.pool().FindServiceByName(name);
    if (service == nullptr) continue;
    services.push_back(service);
    for (int i = 0; i < service->method_count(); ++i)
      unread.insert(unread.end(), {service->method(i)->input_type(), service->method(i)->output_type()});
  }
  while (!unread.empty()) {
    const pb::Descriptor* type = unread.back();
    unread.pop_back();
    if (IsWellKnown(*type) || !messages.emplace(type->full_name(), type).second) continue;
    for (int i = 0; i < type->field_count(); ++i) {
      const pb::FieldDescriptor& value = ValueOf(*type->field(i));
      if (value.message_type() != nullptr) unread.push_back(value.message_type());
      if (value.enum_type() != nullptr) enums.emplace(value.enum_type()->full_name(), value.enum_type());
    }
  }
}

bool IsWellKnown(const pb::Descriptor& type) { return type.file()->package() == "google.protobuf"; }

const pb::FieldDescriptor& ValueOf(const pb::FieldDescriptor& field) {
  return field.is_map() ? *field.message_type()->map_value() : field;
}

std::vector<std::string> NamesIn(const pb::EnumDescriptor& type) {
  std::vector<std::string> names(type.value_count());
  for (int i = 0; i < type.value_count(); ++i) names[i] = type.value(i)->name();
  return names;
}

}  // namespace waybill::http
