#pragma once

#include <string>

#include "mail.waybill.h"

namespace sample {

// Greets a new customer now, and asks for an opinion a day later. It takes a proxy, so that a test can
// pass a mock.
absl::Status Welcome(const MailProxy& mail, const std::string& number);

}  // namespace sample
