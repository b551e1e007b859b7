#pragma once

#include <exception>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"

namespace waybill::internal {

// Runs users' code, and returns an exception from it as an error.
inline absl::Status CatchExceptions(const char* who, absl::FunctionRef<void()> code) {
  try {
    code();
    return absl::OkStatus();
  } catch (const std::exception& exception) {
    return absl::UnknownError(absl::StrCat(who, " threw: ", exception.what()));
  } catch (...) {
    return absl::UnknownError(absl::StrCat(who, " threw"));
  }
}

}  // namespace waybill::internal
