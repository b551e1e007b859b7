#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tests/support/loopback.h"
#include "tests/support/process.h"
#include "tests/support/scratch_folder.h"

namespace waybill::test_support {

// RabbitMQ with an epmd of its own, on free loopback ports and with all its files in a scratch
// folder. It runs from construction to destruction. A start takes many seconds.
//
// It is Debian's, or else the RabbitMQ 4 under the installation prefix that $WAYBILL_TEST_RABBITMQ names. On
// that one, every queue that does not ask for another type is a quorum queue.
class RabbitMqServer {
 public:
  static constexpr const char* kUser = "waybill";
  static constexpr const char* kPassword = "white-rabbit-1865";
  // It exists beside "/".
  static constexpr const char* kVirtualHost = "shop";
  static constexpr size_t kMaxMessageBytes = size_t{1} << 20;

  // `definitions` holds the fields "queues", "exchanges" and "bindings" of RabbitMQ's JSON for those.
  explicit RabbitMqServer(const std::string& definitions);

  // Sends SIGKILL, and waits for the end.
  void Kill() { process_.reset(); }
  // Starts it again on the same ports and data, and waits until it listens.
  void Start();

  // Runs `rabbitmqctl ARGUMENTS...`, and gives what it prints.
  std::string Control(const std::vector<std::string>& arguments) const;

  int port() const;
  int tls_port() const;
  // The path of its certificate, which is its own authority and names only 127.0.0.1.
  std::string certificate() const { return folder_.PathOf("server.pem"); }

 private:
  void WriteSettings(const std::string& definitions) const;
  ProcessOptions Environment() const;

  ScratchFolder folder_;
  LoopbackPort port_;
  LoopbackPort tls_port_;
  LoopbackPort epmd_port_;
  LoopbackPort distribution_port_;
  Process epmd_;
  std::optional<Process> process_;
};

// Writes NAME.pem and NAME.key, for 127.0.0.1 and signed by itself, and gives the certificate's path.
std::string WriteCertificate(const ScratchFolder& folder, const std::string& name);

}  // namespace waybill::test_support
