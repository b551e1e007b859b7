// Standard Webhooks' symmetric signatures.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "broker/gateways/endpoints/headers.h"

namespace waybill::endpoints {

struct SigningKeys {
  std::vector<std::string> keys{};
  // The secret lacks "whsec_".
  bool is_raw = false;
};

// The keys in a secret: "whsec_BASE64", or several of those with spaces between. Any other text is itself the
// key. An error does not show the secret.
absl::StatusOr<SigningKeys> SigningKeysIn(const std::string& secret);

// webhook-id, webhook-timestamp, and webhook-signature with a signature for each key.
absl::StatusOr<HeaderList> Sign(const std::vector<std::string>& keys, std::string id, absl::Time now,
                                const std::string& body);

}  // namespace waybill::endpoints
