#include "view/json.h"

#include <iterator>

#include "absl/strings/escaping.h"
#include "rpc/wire/names.h"
#include "view/text.h"

namespace waybill::view {

JsonObject& JsonObject::Add(std::string_view key, JsonValue value) {
  value.name = key;
  items.push_back(std::move(value));
  return *this;
}

JsonObject& JsonObject::Texts(std::string_view key, const std::vector<std::string>& values) {
  JsonValue list{.kind = Kind::kList};
  for (const std::string& value : values) list.items.push_back({.kind = Kind::kText, .text = value});
  return Add(key, std::move(list));
}

JsonObject& JsonObject::Bytes(std::string_view key, std::string_view bytes) {
  if (IsUtf8(bytes)) return Text(key, bytes);
  return Text(std::string(key) + "_base64", absl::Base64Escape(wire::Absl(bytes)));
}

JsonObject& JsonObject::Time(std::string_view key, int64_t unix_ms) {
  return unix_ms == 0 ? *this : Text(key, TimeText(unix_ms));
}

JsonObject& JsonObject::Objects(std::string_view key, std::vector<JsonObject> objects) {
  JsonValue list{.kind = Kind::kList};
  list.items.assign(std::move_iterator(objects.begin()), std::move_iterator(objects.end()));
  return Add(key, std::move(list));
}

}  // namespace waybill::view
