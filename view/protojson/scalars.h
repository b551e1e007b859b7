// The text forms of numbers and bytes in ProtoJSON. An error is INVALID_ARGUMENT. Its text follows a field's
// path, and never repeats the value, which may be sensitive.
#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace waybill::view::protojson {

// Reads a decimal exactly. It may have a fraction or an exponent if its value is whole, as 1.5e3 is.
// Defined for signed and unsigned integers of 32 and 64 bits.
template <std::integral Integer>
absl::StatusOr<Integer> ParseInteger(std::string_view text);

// Reads a decimal, rounded to the nearest value, or NaN, Infinity or -Infinity. Refuses a decimal that would
// become infinite or zero.
template <std::floating_point Float>
absl::StatusOr<Float> ParseFloat(std::string_view text);

// Whether `text` is written as an integer whose digits change when it is stored as the double `value`.
bool IsRoundedInteger(std::string_view text, double value);

// Returns JSON: the fewest digits that read back as `value`, or a string for NaN and the infinities.
template <std::floating_point Float>
std::string FloatJson(Float value);

// Reads either Base64 alphabet, with or without padding and line breaks.
absl::StatusOr<std::string> ParseBase64(std::string_view text);

}  // namespace waybill::view::protojson
