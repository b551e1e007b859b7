#include "samples/mail/mail.h"

#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace sample {
namespace {

bool IsInternational(const std::string& number) {
  return number.size() > 1 && number.front() == '+' &&
         number.find_first_not_of("0123456789", 1) == std::string::npos;
}

}  // namespace

absl::Status Mail::SendSms(waybill::Context& context, const Sms& sms) {
  // This code is final: the call becomes a dead letter at once.
  if (!IsInternational(sms.phone())) return absl::InvalidArgumentError("a phone number is + and digits");
  network_ << "SMS from " << context.caller().application() << " to " << sms.phone() << ": "
           << absl::Utf8SafeCEscape(sms.text()) << '\n';
  // This one is not: the broker tries again later.
  if (!network_.flush()) return absl::UnavailableError("the phone network is down");
  return absl::OkStatus();
}

absl::StatusOr<Validity> Mail::IsValidPhone(waybill::Context& /*context*/, const Phone& phone) {
  Validity validity;
  validity.set_valid(IsInternational(phone.number()));
  return validity;
}

// A real service would call a typesetter here.
absl::StatusOr<Pdf> Mail::Render(waybill::Context& /*context*/, const Page& page) {
  Pdf pdf;
  pdf.set_content(absl::StrCat("[", page.text(), "]"));
  return pdf;
}

}  // namespace sample
