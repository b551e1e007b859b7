#pragma once

#include <gmock/gmock.h>

#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "waybill/errors.h"

// Matchers for absl::Status and absl::StatusOr<T> alike.
namespace waybill::story {

using enum absl::StatusCode;

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& value) {
  return value.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return arg.ok();
}

MATCHER_P2(Fails, code, words, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).code() == code && StatusOf(arg).message().find(words) != absl::string_view::npos;
}

MATCHER_P(FailsHaving, progress, "") {
  *result_listener << StatusOf(arg);
  return !arg.ok() && ProgressOf(StatusOf(arg)) == progress;
}

// A failure after which calling again is safe.
inline auto IsRefused(absl::StatusCode code, const char* words) {
  return ::testing::AllOf(Fails(code, words), FailsHaving(Progress::kDidNotRun));
}

// For steps that a test cannot go on without. A failure throws, which fails the test.
inline void Must(const absl::Status& status, std::source_location where = std::source_location::current()) {
  if (status.ok()) return;
  throw std::runtime_error(absl::StrCat(where.file_name(), ":", where.line(), ": ", status.ToString()));
}

template <typename T>
T Must(absl::StatusOr<T> value, std::source_location where = std::source_location::current()) {
  Must(value.status(), where);
  return *std::move(value);
}

}  // namespace waybill::story
