// Calls the mail service.
//
//   mail_client PHONE TEXT   sends a text, whether or not the service is running
//   mail_client PHONE        welcomes a new customer, which needs an answer from the service
#include <iostream>
#include <string>
#include <vector>

#include "mail.waybill.h"
#include "samples/mail/welcome.h"

namespace {

absl::Status Call(const std::vector<std::string>& arguments) {
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Shop");
  if (!client.ok()) return client.status();
  const sample::MailProxy mail(*client, "Mail");
  if (arguments.size() == 1) return sample::Welcome(mail, arguments[0]);

  sample::Sms sms;
  sms.set_phone(arguments[0]);
  sms.set_text(arguments[1]);
  return mail.SendSms(sms);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: mail_client PHONE [TEXT]\n";
    return 2;
  }
  if (const absl::Status status = Call({argv + 1, argv + argc}); !status.ok()) {
    std::cerr << status.message() << '\n';
    return 1;
  }
  std::cout << "The broker has it on disk.\n";
}
