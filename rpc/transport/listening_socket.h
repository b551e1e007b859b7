#pragma once

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "rpc/transport/file_descriptor.h"

namespace waybill::transport {

// A non-blocking socket that listens on a TCP port or a Unix path. Destroying it removes the path.
class ListeningSocket {
 public:
  // Listens on HOST:PORT, [IPV6]:PORT or unix:PATH. A host name gives one socket for each of its addresses,
  // all on the same port. A socket file that nobody answers on is replaced.
  static absl::StatusOr<std::vector<ListeningSocket>> Open(const std::string& address);

  ListeningSocket(FileDescriptor socket, std::string address)
      : socket_(std::move(socket)), address_(std::move(address)) {}
  ListeningSocket(ListeningSocket&&) = default;
  ~ListeningSocket();

  int fd() const { return socket_.get(); }
  // As given to Open(), with port 0 replaced by the port that it got.
  const std::string& address() const { return address_; }
  bool is_unix() const;

 private:
  FileDescriptor socket_;
  std::string address_;
};

}  // namespace waybill::transport
