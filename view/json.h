#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "view/json_value.h"

namespace waybill::view {

// A JsonValue that is an object, with methods that each append one member.
struct JsonObject : JsonValue {
  JsonObject() : JsonValue{.kind = Kind::kObject} {}

  JsonObject& Add(std::string_view key, JsonValue value);

  // A byte that is not UTF-8 is written as U+FFFD.
  JsonObject& Text(std::string_view key, std::string_view value) {
    return Add(key, {.kind = Kind::kText, .text = std::string(value)});
  }
  JsonObject& Texts(std::string_view key, const std::vector<std::string>& values);
  // Adds text if the bytes are UTF-8, and otherwise Base64 as the member KEY_base64.
  JsonObject& Bytes(std::string_view key, std::string_view bytes);
  JsonObject& Number(std::string_view key, std::integral auto number) {
    return Add(key, {.kind = Kind::kNumber, .text = std::to_string(number)});
  }
  JsonObject& Flag(std::string_view key, bool flag) {
    return Add(key, {.kind = Kind::kFlag, .text = flag ? "true" : "false"});
  }
  // Adds nothing for zero, which means "not set".
  JsonObject& Time(std::string_view key, int64_t unix_ms);
  JsonObject& Object(std::string_view key, JsonObject object) { return Add(key, std::move(object)); }
  JsonObject& Objects(std::string_view key, std::vector<JsonObject> objects);
  // Adds a value that is already serialised, without checking it.
  JsonObject& Json(std::string_view key, std::string_view json) {
    return Add(key, {.kind = Kind::kRaw, .text = std::string(json)});
  }
};

std::vector<JsonObject> EachAsJson(const auto& items, auto json_of) {
  std::vector<JsonObject> objects;
  objects.reserve(items.size());
  for (const auto& item : items) objects.push_back(json_of(item));
  return objects;
}

}  // namespace waybill::view
