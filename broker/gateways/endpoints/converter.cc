#include "broker/gateways/endpoints/converter.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/outcomes.h"
#include "rpc/wire/status.h"

namespace waybill::endpoints {

std::unique_ptr<Converter> NewConverter(Converter::Options options) {
  if (options.endpoint.atomic()) return NewAtomicConverter(std::move(options));
  if (options.endpoint.format() == admin::EndpointOptions::JSON && options.protocol == Protocol::kHttp)
    return NewJsonConverter(std::move(options));
  return nullptr;
}

wire::Outcome NotConverted(const absl::Status& why) {
  if (absl::IsUnimplemented(why)) return Failed(wire::Outcome::SKIP, why, wire::DID_NOT_RUN);
  if (!wire::IsHeld(why)) return Failed(wire::Outcome::UNDECODABLE, why, wire::DID_NOT_RUN);
  wire::Outcome outcome = Failed(wire::Outcome::RETRY, why, wire::DID_NOT_RUN);
  outcome.set_hold(true);
  return outcome;
}

wire::Outcome ReadAnswer(const Converter::AnswerReader& reader, wire::Outcome outcome) {
  if (!reader || outcome.verdict() != wire::Outcome::DONE) return outcome;
  const absl::Status read = reader(outcome);
  if (read.ok()) return outcome;
  // As for a handler in C++, a breach of the account's lists is final.
  if (absl::IsPermissionDenied(read)) {
    const std::string text = absl::StrCat("the endpoint's answer is refused: ", read.message());
    return Failed(wire::Outcome::FAIL, absl::PermissionDeniedError(text), wire::RAN);
  }
  const std::string text = absl::StrCat("the endpoint's answer is malformed: ", read.message());
  return Failed(wire::Outcome::RETRY, absl::InternalError(text), wire::RAN);
}

absl::Status InField(const std::string& path, const absl::Status& error) {
  return error.ok() ? error : absl::Status(error.code(), absl::StrCat(path, ": ", error.message()));
}

}  // namespace waybill::endpoints
