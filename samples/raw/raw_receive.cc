// Waits for one message to the application Inbox, and acknowledges it by hand.
#include <iostream>

#include "absl/strings/escaping.h"
#include "waybill/client.h"

namespace {

absl::Status ReceiveOne() {
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Inbox");
  if (!client.ok()) return client.status();
  absl::StatusOr<waybill::Received> message = client->Receive();
  if (!message.ok()) return message.status();

  std::cout << message->context().caller().application()
            << " says: " << absl::Utf8SafeCEscape(message->payload()) << '\n';
  // The work comes first. Without an acknowledgement, the message is delivered again.
  if (!std::cout.flush()) return absl::UnavailableError("cannot print the message");
  message->Acknowledge();
  // Waits until the broker has recorded it.
  return client->Close();
}

}  // namespace

int main() {
  const absl::Status status = ReceiveOne();
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
