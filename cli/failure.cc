#include "cli/failure.h"

#include <string>
#include <utility>
#include <vector>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "cli/output.h"
#include "rpc/wire/names.h"
#include "waybill/errors.h"

namespace waybill::cli {
namespace {

// No detail that a peer sends can have this prefix.
constexpr absl::string_view kWrongUsage = "waybill/cli/wrong-usage";
constexpr absl::string_view kOutcomeUnknown = "waybill/cli/outcome-unknown";
constexpr absl::string_view kAdvice = "waybill/cli/advice";
constexpr absl::string_view kLoggedMark = "waybill/cli/logged";

absl::Status Marked(absl::Status error, absl::string_view mark, std::string_view value = {}) {
  error.SetPayload(mark, absl::Cord(wire::Absl(value)));
  return error;
}

}  // namespace

absl::Status UsageError(std::string_view text) {
  return Marked(absl::InvalidArgumentError(wire::Absl(text)), kWrongUsage);
}

absl::Status WithUnknownOutcome(absl::Status error) { return Marked(std::move(error), kOutcomeUnknown); }

absl::Status CallError(const absl::Status& failure, bool is_direct) {
  absl::Status error(failure.code(),
                     absl::StrCat(absl::StatusCodeToString(failure.code()), ": ", failure.message()));
  if (ProgressOf(failure) != Progress::kMayHaveRun) return error;
  std::string advice = "the outcome is unknown";
  if (is_direct) {
    advice += "; a direct call leaves no record, so only the service can tell whether it ran";
  } else if (const auto id = MessageIdOf(failure)) {
    absl::StrAppend(&advice, "; see: waybill trace ", id->ToString());
  }
  return WithAdvice(WithUnknownOutcome(std::move(error)), advice);
}

absl::Status ChangeError(const absl::Status& failure) {
  return absl::IsUnavailable(failure) || absl::IsDeadlineExceeded(failure) ? CallError(failure) : failure;
}

absl::Status NoteAllButLast(const absl::Status& problems) {
  std::vector<std::string> lines = absl::StrSplit(problems.message(), '\n', absl::SkipEmpty());
  if (lines.empty()) return problems;
  absl::Status last(problems.code(), lines.back());
  lines.pop_back();
  for (const std::string& line : lines) Note(line);
  return last;
}

absl::Status WithAdvice(absl::Status error, std::string_view advice) {
  return Marked(std::move(error), kAdvice, advice);
}

absl::Status AsLogged(absl::Status error) { return Marked(std::move(error), kLoggedMark); }

ExitCode ExitCodeOf(const absl::Status& status) {
  if (status.ok()) return ExitCode::kSuccess;
  if (status.GetPayload(kWrongUsage)) return ExitCode::kWrongUsage;
  return status.GetPayload(kOutcomeUnknown) ? ExitCode::kOutcomeUnknown : ExitCode::kFailure;
}

void Explain(const absl::Status& error) {
  if (error.GetPayload(kLoggedMark)) return;
  Note(std::string(error.message()));
  if (const auto advice = error.GetPayload(kAdvice)) Note(std::string(*advice));
}

}  // namespace waybill::cli
