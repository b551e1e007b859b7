#include "view/protojson/scalars.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "rpc/wire/names.h"

namespace waybill::view::protojson {
namespace {

// A number as digits * 10^exponent. The digits have no zero at either end, so zero has no digits.
struct Decimal {
  bool negative = false;
  std::string digits;
  int64_t exponent = 0;

  bool operator==(const Decimal&) const = default;
};

absl::string_view ConsumeDigits(absl::string_view& text) {
  const absl::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

// Returns whether the sign is a minus.
bool ConsumeSign(absl::string_view& text) {
  return !absl::ConsumePrefix(&text, "+") && absl::ConsumePrefix(&text, "-");
}

std::optional<int64_t> ConsumeExponent(absl::string_view& text) {
  // Larger exponents are clamped, since they are out of range for every type and any length of input.
  constexpr int64_t kMaxExponent = 1'000'000'000'000;
  if (!absl::ConsumePrefix(&text, "e") && !absl::ConsumePrefix(&text, "E")) return 0;
  const bool negative = ConsumeSign(text);
  const absl::string_view digits = ConsumeDigits(text);
  if (digits.empty()) return std::nullopt;
  int64_t exponent = 0;
  for (const char digit : digits) exponent = std::min(exponent * 10 + (digit - '0'), kMaxExponent);
  return negative ? -exponent : exponent;
}

std::optional<Decimal> ParseDecimal(std::string_view number) {
  absl::string_view text = wire::Absl(number);
  const bool negative = ConsumeSign(text);
  const absl::string_view whole = ConsumeDigits(text);
  const absl::string_view fraction = absl::ConsumePrefix(&text, ".") ? ConsumeDigits(text) : "";
  const std::optional<int64_t> exponent = ConsumeExponent(text);
  if ((whole.empty() && fraction.empty()) || !exponent || !text.empty()) return std::nullopt;
  std::string digits = absl::StrCat(whole, fraction);
  digits.erase(0, digits.find_first_not_of('0'));
  if (digits.empty()) return Decimal();
  int64_t scale = *exponent - std::ssize(fraction);
  for (; digits.back() == '0'; digits.pop_back()) ++scale;
  return Decimal{.negative = negative, .digits = std::move(digits), .exponent = scale};
}

template <typename Number>
bool FromChars(std::string_view text, Number& number) {
  return std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
}

template <typename Float>
std::string ToChars(Float value, std::chars_format format) {
  // The longest text that is asked for is the largest double in fixed notation, which has 309 digits.
  std::array<char, 320> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value, format).ptr};
}

}  // namespace

template <std::integral Integer>
absl::StatusOr<Integer> ParseInteger(std::string_view text) {
  using Limits = std::numeric_limits<Integer>;
  const std::optional<Decimal> decimal = ParseDecimal(text);
  if (!decimal || decimal->exponent < 0) return absl::InvalidArgumentError("must be an integer");
  Integer value = 0;
  if (decimal->digits.empty()) return value;
  if (decimal->exponent <= Limits::digits10) {
    const std::string zeros(decimal->exponent, '0');
    if (FromChars(absl::StrCat(decimal->negative ? "-" : "", decimal->digits, zeros), value)) return value;
  }
  return absl::InvalidArgumentError(absl::StrCat("must be from ", Limits::min(), " to ", Limits::max()));
}

template absl::StatusOr<int32_t> ParseInteger(std::string_view);
template absl::StatusOr<int64_t> ParseInteger(std::string_view);
template absl::StatusOr<uint32_t> ParseInteger(std::string_view);
template absl::StatusOr<uint64_t> ParseInteger(std::string_view);

template <std::floating_point Float>
absl::StatusOr<Float> ParseFloat(std::string_view text) {
  using Limits = std::numeric_limits<Float>;
  if (text == "NaN") return Limits::quiet_NaN();
  if (text == "Infinity") return Limits::infinity();
  if (text == "-Infinity") return -Limits::infinity();
  if (!ParseDecimal(text))
    return absl::InvalidArgumentError(R"(must be a number, "NaN", "Infinity" or "-Infinity")");
  if (Float value = 0; FromChars(text.substr(text.starts_with('+') ? 1 : 0), value)) return value;
  return absl::InvalidArgumentError(absl::StrCat("is too large or too close to zero for a ",
                                                 std::same_as<Float, float> ? "float" : "double"));
}

template absl::StatusOr<float> ParseFloat(std::string_view);
template absl::StatusOr<double> ParseFloat(std::string_view);

bool IsRoundedInteger(std::string_view text, double value) {
  if (text.find_first_of(".eE") != std::string_view::npos) return false;
  // A large double may be written exactly, or as its shortest digits and then zeros, as JavaScript does.
  const std::optional<Decimal> written = ParseDecimal(text);
  return written != ParseDecimal(ToChars(value, std::chars_format::fixed)) &&
         written != ParseDecimal(ToChars(value, std::chars_format::scientific));
}

template <std::floating_point Float>
std::string FloatJson(Float value) {
  constexpr double kMinFixed = 1e-4;
  constexpr auto kMaxFixed = static_cast<Float>(uint64_t{1} << std::numeric_limits<Float>::digits);
  if (std::isnan(value)) return R"("NaN")";
  if (std::isinf(value)) return value > 0 ? R"("Infinity")" : R"("-Infinity")";
  // Many parsers read -0 as an integer, which has no sign.
  if (value == 0) return std::signbit(value) ? "-0.0" : "0";
  const bool is_fixed = std::abs(value) >= kMinFixed && std::abs(value) <= kMaxFixed;
  return ToChars(value, is_fixed ? std::chars_format::fixed : std::chars_format::scientific);
}

template std::string FloatJson(float);
template std::string FloatJson(double);

absl::StatusOr<std::string> ParseBase64(std::string_view text) {
  // The Base64 functions of SQL databases break their output into lines.
  std::string standard = absl::StrReplaceAll(wire::Absl(text), {{"\r", ""}, {"\n", ""}});
  if (standard.find_first_of("+/") == std::string::npos)
    absl::StrReplaceAll({{"-", "+"}, {"_", "/"}}, &standard);
  if (!standard.ends_with('=')) standard.append((4 - standard.size() % 4) % 4, '=');
  // Abseil skips spaces and ignores spare bits, so the bytes must also encode back to the text.
  std::string bytes;
  if (absl::Base64Unescape(standard, &bytes) && absl::Base64Escape(bytes) == standard) return bytes;
  return absl::InvalidArgumentError("must be Base64");
}

}  // namespace waybill::view::protojson
