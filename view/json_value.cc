#include "view/json_value.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_cat.h"
#include "rpc/wire/names.h"
#include "view/text.h"

namespace waybill::view {
namespace {

using Kind = JsonValue::Kind;

constexpr size_t kLongestExplanation = 300;

// Hears nlohmann's parser, whose names these are. False stops it.
class TreeBuilder {
 public:
  bool null() { return Add(Kind::kNull); }
  bool boolean(bool flag) { return Add(Kind::kFlag, flag ? "true" : "false"); }
  bool number_integer(int64_t number) { return Add(Kind::kNumber, std::to_string(number)); }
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
  bool end_object() { return CheckNames() && end_array(); }

  bool parse_error(size_t /*offset*/, const std::string& /*token*/, const std::exception& error) {
    // What comes first is the library's number for the error.
    const std::string_view what = error.what();
    return Fail(Printable(what.substr(what.find("] ") + 2), kLongestExplanation));
  }

  absl::StatusOr<JsonValue> Take() {
    if (!failure_.empty()) return absl::InvalidArgumentError("bad JSON: " + failure_);
    return std::move(top_.items.front());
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

  bool CheckNames() {
    std::vector<std::string_view> names;
    names.reserve(open_.back()->items.size());
    for (const JsonValue& member : open_.back()->items) names.emplace_back(member.name);
    std::ranges::sort(names);
    const auto twice = std::ranges::adjacent_find(names);
    return twice == names.end() || Fail(absl::StrCat("an object has ", wire::Quoted(*twice), " twice"));
  }

  bool Fail(std::string why) {
    failure_ = std::move(why);
    return false;
  }

  JsonValue top_;
  std::vector<JsonValue*> open_{&top_};
  std::string name_;
  size_t count_ = 0;
  std::string failure_;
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
