#include "broker/gateways/grpc/details.h"

#include <string_view>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "broker/gateways/grpc/details.pb.h"
#include "rpc/wire/status.h"
#include "view/text.h"

namespace waybill::plain_grpc {
namespace {

// Leaves out Waybill's own payloads, and those past the wire protocol's limit.
wire::Status ToWireStatus(const absl::Status& error) { return wire::Encode(error, wire::MAY_HAVE_RUN); }

}  // namespace

Details DetailsOf(const absl::Status& error) {
  const wire::Status wire_status = ToWireStatus(error);
  Details details;
  for (const wire::Header& payload : wire_status.details()) {
    if (view::IsUtf8(payload.name())) details.emplace(payload.name(), payload.value());
  }
  return details;
}

std::string EncodeDetails(absl::StatusCode code, const std::string& text, const Details& details) {
  if (details.empty()) return "";
  DetailedStatus status;
  status.set_code(static_cast<int>(code));
  status.set_message(text);
  for (const auto& [type_url, value] : details) {
    DetailedStatus::Detail& detail = *status.add_details();
    detail.set_type_url(type_url);
    detail.set_value(value);
  }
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
  const wire::Status wire_status = ToWireStatus(offered);
  for (const wire::Header& payload : wire_status.details())
    error.SetPayload(payload.name(), absl::Cord(payload.value()));
  return error;
}

std::string TextOf(const absl::Status& error) {
  std::string text;
  for (std::string_view rest(error.message().data(), error.message().size()); !rest.empty();) {
    const view::Character character = view::TakeCharacter(rest);
    text += character.code ? std::string(character.bytes) : absl::CHexEscape(std::string(character.bytes));
  }
  return text;
}

}  // namespace waybill::plain_grpc
