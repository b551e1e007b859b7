#include "broker/gateways/grpc/error_response.h"

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "broker/gateways/grpc/details.h"
#include "rpc/wire/status.h"
#include "view/text.h"

namespace waybill::plain_grpc {
namespace {

using Metadata = transport::IncomingCall::Metadata;

// 8 KiB, less the HTTP status, the content type, and the names and framing of gRPC's own three trailers.
constexpr size_t kTrailerBudget = (size_t{8} << 10) - 512;
// The part of it that is kept for the text, however large the details are.
constexpr size_t kMinTextBudget = 1024;
// What HTTP/2 counts for each header beside its name and value.
constexpr size_t kBytesPerHeader = 32;
// More than the tags and lengths of one detail.
constexpr size_t kBytesPerDetail = 12;
constexpr std::string_view kTruncated = " [truncated]";

size_t Base64Size(size_t bytes) { return (bytes + 2) / 3 * 4; }

size_t TrailerSize(const std::string& name, const std::string& value) {
  return kBytesPerHeader + name.size() + (IsBinaryName(name) ? Base64Size(value.size()) : value.size());
}

// The text is percent-encoded in grpc-message, and is repeated in the details if there are any.
size_t EncodedTextSize(std::string_view text, bool has_details) {
  const size_t escaped =
      std::ranges::count_if(text, [](char c) { return !absl::ascii_isprint(c) || c == '%'; });
  return text.size() + 2 * escaped + (has_details ? Base64Size(text.size()) : 0);
}

// The longest run of whole characters at the start of `text` that fits.
std::string_view PrefixThatFits(std::string_view text, size_t budget, bool has_details) {
  std::string_view rest = text;
  size_t percent_encoded = 0;
  while (!rest.empty()) {
    const std::string_view character = view::TakeCharacter(rest).bytes;
    const size_t taken = text.size() - rest.size();
    percent_encoded += EncodedTextSize(character, /*has_details=*/false);
    if (percent_encoded + (has_details ? Base64Size(taken) : 0) > budget)
      return text.substr(0, taken - character.size());
  }
  return text;
}

class TrailerBudget {
 public:
  explicit TrailerBudget(size_t reserved) : reserved_(reserved) {}

  // Takes the bytes if that leaves the reserve untouched.
  bool TryTake(size_t bytes) {
    if (bytes + reserved_ > left_) {
      has_refused_ = true;
      return false;
    }
    left_ -= bytes;
    return true;
  }
  size_t left() const { return left_; }
  bool has_refused() const { return has_refused_; }

 private:
  const size_t reserved_;
  size_t left_ = kTrailerBudget;
  bool has_refused_ = false;
};

Metadata WaybillTrailers(const absl::Status& error) {
  const Progress progress = ProgressOf(error);
  const char* if_started = progress == Progress::kRan ? "ran" : "may-have-run";
  Metadata trailers{{"waybill-progress", progress == Progress::kDidNotRun ? "did-not-run" : if_started}};
  if (const auto id = MessageIdOf(error)) trailers.emplace(kIdMetadata, id->ToString());
  return trailers;
}

}  // namespace

transport::IncomingCall::Response ErrorResponse(const absl::Status& error, const Metadata& server_trailers) {
  transport::IncomingCall::Response response{.code = error.code(), .message = TextOf(error)};
  const size_t marker_size = EncodedTextSize(kTruncated, /*has_details=*/true);
  TrailerBudget budget(std::min(kMinTextBudget, EncodedTextSize(response.message, true)) + marker_size);

  const auto add_trailers = [&](const Metadata& trailers) {
    for (const auto& [name, value] : trailers) {
      if (budget.TryTake(TrailerSize(name, value))) response.trailers.emplace(name, value);
    }
  };
  add_trailers(WaybillTrailers(error));
  Details details = DetailsOf(error);
  std::erase_if(details, [&](const auto& detail) {
    return !budget.TryTake(Base64Size(kBytesPerDetail + detail.first.size() + detail.second.size()));
  });
  add_trailers(server_trailers);

  const bool has_details = !details.empty();
  if (budget.has_refused() || EncodedTextSize(response.message, has_details) > budget.left()) {
    response.message.resize(
        PrefixThatFits(response.message, budget.left() - marker_size, has_details).size());
    response.message += kTruncated;
  }
  response.details = EncodeDetails(error.code(), response.message, details);
  return response;
}

transport::IncomingCall::Response RefusalResponse(const absl::Status& why) {
  return ErrorResponse(wire::With(why, wire::DID_NOT_RUN));
}

}  // namespace waybill::plain_grpc
