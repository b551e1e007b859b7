#include "view/json_value.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "rpc/wire/names.h"
#include "view/text.h"

namespace waybill::view {
namespace {

using Kind = JsonValue::Kind;

constexpr size_t kMaxErrorLength = 300;
constexpr int kNumberOverflowError = 406;
constexpr uint32_t kReplacementCharacter = 0xFFFD;

// Builds a JsonValue from the events of nlohmann's SAX parser, which sets the lower-case names. Returning
// false stops the parser.
class TreeBuilder {
 public:
  bool null() { return Add(Kind::kNull); }
  bool boolean(bool flag) { return Add(Kind::kFlag, flag ? "true" : "false"); }
  // The parser calls this only for numbers with a minus sign, so a zero was written as -0.
  bool number_integer(int64_t number) {
    return Add(Kind::kNumber, number == 0 ? "-0" : std::to_string(number));
  }
  bool number_unsigned(uint64_t number) { return Add(Kind::kNumber, std::to_string(number)); }
  bool number_float(double /*rounded*/, const std::string& written) { return Add(Kind::kNumber, written); }
  bool string(std::string& text) { return Add(Kind::kText, std::move(text)); }
  bool binary(nlohmann::json::binary_t& /*only in other formats*/) { return false; }
  bool key(std::string& name) {
    name_ = std::move(name);
    return true;
  }
  bool start_array(size_t /*size*/) { return Open(Kind::kList); }
  bool start_object(size_t /*size*/) { return Open(Kind::kObject); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool end_object() { return CheckKeysAreUnique() && end_array(); }

  bool parse_error(size_t /*offset*/, const std::string& token, const nlohmann::json::exception& error) {
    if (error.id == kNumberOverflowError) {
      const std::string& key = name_.empty() ? open_.back()->name : name_;
      return Fail(
          absl::StrCat("a number", key.empty() ? "" : " in " + wire::Quoted(key), " is out of range"));
    }
    // The excerpt is removed because it may be part of a sensitive field, and the prefix is an error number.
    const std::string what = absl::StrReplaceAll(error.what(), {{"; last read: '" + token + "'", ""}});
    return Fail(Printable(what.substr(what.find("] ") + 2), kMaxErrorLength));
  }

  absl::StatusOr<JsonValue> Take() {
    if (!error_.empty()) return absl::InvalidArgumentError("bad JSON: " + error_);
    return std::move(root_.items.front());
  }

 private:
  bool Add(Kind kind, std::string text = "") {
    if (++count_ > kMaxJsonValues) return Fail(absl::StrCat("it has more than ", kMaxJsonValues, " values"));
    open_.back()->items.push_back({.kind = kind, .text = std::move(text), .name = std::exchange(name_, {})});
    return true;
  }

  bool Open(Kind kind) {
    if (open_.size() > kMaxJsonDepth)
      return Fail(absl::StrCat("it is nested more than ", kMaxJsonDepth, " deep"));
    if (!Add(kind)) return false;
    open_.push_back(&open_.back()->items.back());
    return true;
  }

  bool CheckKeysAreUnique() {
    std::vector<std::string_view> names;
    names.reserve(open_.back()->items.size());
    for (const JsonValue& member : open_.back()->items) names.emplace_back(member.name);
    std::ranges::sort(names);
    const auto twice = std::ranges::adjacent_find(names);
    return twice == names.end() || Fail(absl::StrCat("an object has ", wire::Quoted(*twice), " twice"));
  }

  bool Fail(std::string why) {
    error_ = std::move(why);
    return false;
  }

  JsonValue root_;
  std::vector<JsonValue*> open_{&root_};
  std::string name_;
  size_t count_ = 0;
  std::string error_;
};

void Write(const JsonValue& value, std::string& json) {
  if (value.kind == Kind::kList || value.kind == Kind::kObject) {
    const bool is_object = value.kind == Kind::kObject;
    json += is_object ? '{' : '[';
    for (const JsonValue& item : value.items) {
      if (&item != value.items.data()) json += ',';
      if (is_object) absl::StrAppend(&json, JsonString(item.name), ":");
      Write(item, json);
    }
    json += is_object ? '}' : ']';
  } else if (value.kind == Kind::kText) {
    json += JsonString(value.text);
  } else {
    json += value.kind == Kind::kNull ? "null" : value.text;
  }
}

}  // namespace

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
    if (const size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin(); plain > 0) {
      json += text.substr(0, plain);
      text.remove_prefix(plain);
      continue;
    }
    const Character next = TakeCharacter(text);
    if (!next.code || IsControl(*next.code)) {
      absl::StrAppend(&json, "\\u", absl::Hex(next.code.value_or(kReplacementCharacter), absl::kZeroPad4));
      continue;
    }
    if (next.bytes == "\"" || next.bytes == "\\") json += '\\';
    json += next.bytes;
  }
  json += '"';
  return json;
}

absl::StatusOr<JsonValue> JsonValue::Parse(std::string_view json) {
  if (json.empty()) return absl::InvalidArgumentError("bad JSON: it is empty");
  // The parser would take a zero byte for the end.
  if (json.find('\0') != std::string_view::npos)
    return absl::InvalidArgumentError("bad JSON: it has zero bytes, as UTF-16 does; save it as UTF-8");
  if (!IsUtf8(json))
    return absl::InvalidArgumentError("bad JSON: it is in another encoding; save it as UTF-8");
  TreeBuilder builder;
  nlohmann::json::sax_parse(json, &builder, nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return builder.Take();
}

const JsonValue* JsonValue::Find(std::string_view member) const {
  const auto found = std::ranges::find(items, member, &JsonValue::name);
  return found == items.end() ? nullptr : &*found;
}

std::string JsonValue::ToString() const {
  std::string json;
  Write(*this, json);
  return json;
}

}  // namespace waybill::view
