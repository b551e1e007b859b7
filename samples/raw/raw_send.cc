// Sends a text to the application Inbox, where it waits on disk for raw_receive.
#include <iostream>

#include "waybill/client.h"

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: raw_send TEXT\n";
    return 2;
  }
  const absl::StatusOr<waybill::Client> client = waybill::Client::Connect("Sender");
  const absl::StatusOr<waybill::MessageId> id =
      client.ok() ? client->Send("Inbox", argv[1]) : client.status();
  if (!id.ok()) {
    std::cerr << id.status().message() << '\n';
    return 1;
  }
  std::cout << *id << '\n';
}
