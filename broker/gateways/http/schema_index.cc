#include "broker/gateways/http/schema_index.h"

namespace waybill::http {

namespace pb = google::protobuf;

SchemaIndex::SchemaIndex(const view::Schema& schema) {
  std::vector<const pb::Descriptor*> to_visit;
  for (const std::string& name : schema.services()) {
    const pb::ServiceDescriptor* service = schema.pool().FindServiceByName(name);
    if (service == nullptr) continue;
    services.push_back(service);
    for (int i = 0; i < service->method_count(); ++i)
      to_visit.insert(to_visit.end(), {service->method(i)->input_type(), service->method(i)->output_type()});
  }
  while (!to_visit.empty()) {
    const pb::Descriptor* type = to_visit.back();
    to_visit.pop_back();
    if (IsWellKnown(*type) || !messages.emplace(type->full_name(), type).second) continue;
    for (int i = 0; i < type->field_count(); ++i) {
      const pb::FieldDescriptor& value = ValueField(*type->field(i));
      if (value.message_type() != nullptr) to_visit.push_back(value.message_type());
      if (value.enum_type() != nullptr) enums.emplace(value.enum_type()->full_name(), value.enum_type());
    }
  }
}

bool IsWellKnown(const pb::Descriptor& type) { return type.file()->package() == "google.protobuf"; }

const pb::FieldDescriptor& ValueField(const pb::FieldDescriptor& field) {
  return field.is_map() ? *field.message_type()->map_value() : field;
}

std::vector<std::string> ValueNames(const pb::EnumDescriptor& type) {
  std::vector<std::string> names(type.value_count());
  for (int i = 0; i < type.value_count(); ++i) names[i] = type.value(i)->name();
  return names;
}

}  // namespace waybill::http
