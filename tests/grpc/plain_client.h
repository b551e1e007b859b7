// A client made of gRPC alone, as any other language has it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <ostream>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace waybill::grpc_test {

using Metadata = std::multimap<std::string, std::string>;

struct Answer {
  absl::StatusCode code = absl::StatusCode::kOk;
  std::string message;
  std::string details;
  std::optional<std::string> reply;
  Metadata headers;
  Metadata trailers;
};

std::ostream& operator<<(std::ostream& stream, const Answer& answer);

// Empty if there is none.
std::string ValueOf(const Metadata& metadata, const std::string& name);

// One call of any kind. Each step blocks.
class PlainCall {
 public:
  PlainCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& path, const Metadata& metadata,
            absl::Duration timeout);
  // Cancels it, if it has not finished.
  ~PlainCall();

  void Write(const std::string& message);
  void WriteLast(const std::string& message);
  void Close();
  Metadata Headers();
  std::optional<std::string> Read();
  // Reads one more message, if there is one, and the status.
  Answer Finish();

 private:
  struct Parts;
  const std::unique_ptr<Parts> parts_;
};

class PlainClient {
 public:
  // The texts of PEM files. Without an authority there is no TLS.
  struct Tls {
    std::string authority{};
    std::string certificate{};
    std::string key{};
  };

  static constexpr absl::Duration kTimeout = absl::Seconds(60);

  explicit PlainClient(const std::string& address) : PlainClient(address, Tls{}) {}
  PlainClient(const std::string& address, const Tls& tls);

  std::unique_ptr<PlainCall> Open(const std::string& path, const Metadata& metadata = {},
                                  absl::Duration timeout = kTimeout) const;
  // Opens a call and sends its one request.
  std::unique_ptr<PlainCall> Start(const std::string& path, const std::string& request,
                                   const Metadata& metadata = {}, absl::Duration timeout = kTimeout) const;
  Answer Call(const std::string& path, const std::string& request, const Metadata& metadata = {},
              absl::Duration timeout = kTimeout) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace waybill::grpc_test
