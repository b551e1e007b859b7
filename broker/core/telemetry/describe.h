// The names and codes by which the log, the statistics and the spans describe a failure.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "waybill/admin.pb.h"
#include "waybill/storage.pb.h"

namespace waybill::core {

inline constexpr int kStatusCodes = 17;

// Never OK, whatever a peer has written.
inline absl::StatusCode ErrorCode(const wire::Status& error) {
  return error.code() > 0 && error.code() < kStatusCodes ? static_cast<absl::StatusCode>(error.code())
                                                         : absl::StatusCode::kUnknown;
}

inline absl::StatusCode DeadLetterCode(const storage::StoredMessage& letter) {
  return letter.reason() == admin::MessageReport::EXPIRED ? absl::StatusCode::kDeadlineExceeded
                                                          : ErrorCode(letter.last_error());
}

// As `waybill dead list` shows it.
inline std::string ReasonName(admin::MessageReport::Reason reason) {
  if (reason == admin::MessageReport::FAILED_FINALLY) return "failed";
  return absl::AsciiStrToLower(admin::MessageReport::Reason_Name(reason));
}

// An instance's description. An endpoint's is cut to its scheme and host, since a URL may hold a secret.
inline std::string InstanceName(const std::string& description) {
  const size_t scheme_end = description.find("://");
  if (scheme_end == std::string::npos) return description;
  const size_t start = scheme_end + 3;
  const std::string authority = description.substr(start, description.find_first_of("/?#", start) - start);
  const size_t at = authority.rfind('@');
  return description.substr(0, start) + (at == std::string::npos ? authority : authority.substr(at + 1));
}

}  // namespace waybill::core
