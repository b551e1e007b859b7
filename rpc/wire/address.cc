#include "waybill/address.h"

#include "rpc/wire/names.h"

namespace waybill {

absl::Status Address::Check() const {
  absl::Status status = wire::CheckName("application", application());
  if (application().size() < text_.size()) status.Update(wire::CheckName("node", node()));
  return status;
}

std::string_view Address::application() const { return std::string_view(text_).substr(0, text_.find('@')); }

std::string_view Address::node() const {
  const size_t at = text_.find('@');
  return at == std::string::npos ? std::string_view() : std::string_view(text_).substr(at + 1);
}

}  // namespace waybill
