// Hosts the mail service until SIGTERM or SIGINT.
#include <iostream>

#include "samples/mail/mail.h"

int main(int argc, char** argv) {
  sample::Mail mail(std::cout);
  return waybill::ServiceApplication("Mail").Add(mail).Run(argc, argv);
}
