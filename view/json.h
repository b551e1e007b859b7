#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace waybill::view {

// Builds a JSON object on one line, with its fields in the order given and no raw control character.
class JsonObject {
 public:
  // A byte that is not UTF-8 becomes U+FFFD.
  JsonObject& Text(std::string_view name, std::string_view text);
  JsonObject& Texts(std::string_view name, const std::vector<std::string>& texts);
  // Loses nothing: bytes that are not UTF-8 go into the field NAME_base64 instead.
  JsonObject& Bytes(std::string_view name, std::string_view bytes);
  JsonObject& Number(std::string_view name, std::integral auto number) {
    return Json(name, std::to_string(number));
  }
  JsonObject& Flag(std::string_view name, bool flag) { return Json(name, flag ? "true" : "false"); }
  // Left out if it is zero, which means "not set".
  JsonObject& Time(std::string_view name, int64_t unix_ms);
  JsonObject& Object(std::string_view name, const JsonObject& object) {
    return Json(name, object.ToString());
  }
  JsonObject& Objects(std::string_view name, const std::vector<JsonObject>& objects);
  // For a value that is JSON already.
  JsonObject& Json(std::string_view name, std::string_view json);

  std::string ToString() const { return "{" + fields_ + "}"; }

 private:
  std::string fields_;
};

std::vector<JsonObject> EachAsJson(const auto& items, auto json_of) {
  std::vector<JsonObject> objects;
  objects.reserve(items.size());
  for (const auto& item : items) objects.push_back(json_of(item));
  return objects;
}

}  // namespace waybill::view
