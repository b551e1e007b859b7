#include "samples/mail/welcome.h"

namespace sample {

absl::Status Welcome(const MailProxy& mail, const std::string& number) {
  Phone phone;
  phone.set_number(number);
  const absl::StatusOr<Validity> validity = mail.IsValidPhone(phone);
  if (!validity.ok()) return validity.status();
  if (!validity->valid()) return absl::InvalidArgumentError("this number cannot receive texts");

  // With idempotency keys, it is safe to call this again after any failure.
  Sms sms;
  sms.set_phone(number);
  sms.set_text("Welcome!");
  if (absl::Status stored = mail.SendSms(sms, {.idempotency_key = "welcome " + number}); !stored.ok())
    return stored;
  sms.set_text("How was your first day?");
  return mail.SendSms(sms, {.delay = absl::Hours(24), .idempotency_key = "first day " + number});
}

}  // namespace sample
