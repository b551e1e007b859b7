#include "view/json.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "view/json_value.h"
#include "view/text.h"

namespace waybill::view {
namespace {

constexpr uint32_t kReplacementCharacter = 0xFFFD;

template <typename Item, typename ToJson>
std::string JsonArray(const std::vector<Item>& items, ToJson to_json) {
  std::string json;
  for (const Item& item : items) absl::StrAppend(&json, json.empty() ? "" : ",", to_json(item));
  return absl::StrCat("[", json, "]");
}

}  // namespace

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const Character next = TakeCharacter(text);
    if (!next.code || IsControl(*next.code)) {
      absl::StrAppend(&json, "\\u", absl::Hex(next.code.value_or(kReplacementCharacter), absl::kZeroPad4));
      continue;
    }
    if (next.bytes == "\"" || next.bytes == "\\") json += '\\';
    json += next.bytes;
  }
  return json + "\"";
}

JsonObject& JsonObject::Text(std::string_view name, std::string_view text) {
  return Json(name, JsonString(text));
}

JsonObject& JsonObject::Texts(std::string_view name, const std::vector<std::string>& texts) {
  return Json(name, JsonArray(texts, JsonString));
}

JsonObject& JsonObject::Bytes(std::string_view name, std::string_view bytes) {
  if (IsUtf8(bytes)) return Text(name, bytes);
  return Text(std::string(name) + "_base64", absl::Base64Escape(wire::Absl(bytes)));
}

JsonObject& JsonObject::Time(std::string_view name, int64_t unix_ms) {
  return unix_ms == 0 ? *this : Text(name, TimeText(unix_ms));
}

JsonObject& JsonObject::Objects(std::string_view name, const std::vector<JsonObject>& objects) {
  return Json(name, JsonArray(objects, [](const JsonObject& object) { return object.ToString(); }));
}

JsonObject& JsonObject::Json(std::string_view name, std::string_view json) {
  absl::StrAppend(&fields_, fields_.empty() ? "" : ",", JsonString(name), ":", wire::Absl(json));
  return *this;
}

}  // namespace waybill::view
