#pragma once

#include <ostream>

#include "mail.waybill.h"

namespace sample {

// The handlers. Where a real service would reach a phone network, this one writes a line.
class Mail final : public MailSkeleton {
 public:
  explicit Mail(std::ostream& network) : network_(network) {}

  absl::Status SendSms(waybill::Context& context, const Sms& sms) override;
  absl::StatusOr<Validity> IsValidPhone(waybill::Context& context, const Phone& phone) override;
  absl::StatusOr<Pdf> Render(waybill::Context& context, const Page& page) override;

 private:
  std::ostream& network_;
};

}  // namespace sample
