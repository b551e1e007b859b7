#include "broker/gateways/grpc/details.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "broker/gateways/grpc/details.pb.h"
#include "rpc/wire/status.h"
#include "view/text.h"

namespace waybill::plain_grpc {
namespace {

// The wire's encoding knows which payloads are Waybill's own, and how much of the others may travel.
wire::Status Travelling(const absl::Status& error) { return wire::Encode(error, wire::MAY_HAVE_RUN); }

}  // namespace

std::string EncodeDetails(const absl::Status& error) {
  wire::Status travelling = Travelling(error);
  // Abseil keeps payloads in no fixed order.
  auto& payloads = *travelling.mutable_details();
  std::sort(payloads.begin(), payloads.end(),
            [](const auto& a, const auto& b) { return a.name() < b.name(); });
  DetailedStatus status;
  for (const wire::Header& payload : payloads) {
    if (!view::IsUtf8(payload.name())) continue;
    DetailedStatus::Detail& detail = *status.add_details();
    detail.set_type_url(payload.name());
    detail.set_value(payload.value());
  }
  if (status.details().empty()) return "";
  status.set_code(static_cast<int>(error.code()));
  status.set_message(TextOf(error));
  return status.SerializeAsString();
}

absl::Status WithDetails(absl::Status error, const std::string& encoded) {
  DetailedStatus status;
  if (!status.ParseFromString(encoded)) return error;
  absl::Status offered = absl::UnknownError("");
  for (const DetailedStatus::Detail& detail : status.details()) {
    if (!offered.GetPayload(detail.type_url()))
      offered.SetPayload(detail.type_url(), absl::Cord(detail.value()));
  }
  const wire::Status travelling = Travelling(offered);
  for (const wire::Header& payload : travelling.details())
    error.SetPayload(payload.name(), absl::Cord(payload.value()));
  return error;
}

std::string TextOf(const absl::Status& error) {
  std::string text(error.message());
  return view::IsUtf8(text) ? text : absl::CHexEscape(text);
}

}  // namespace waybill::plain_grpc
