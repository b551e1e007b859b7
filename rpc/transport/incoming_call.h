#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace waybill::transport {

class AcceptedCall;

// A gRPC call of any method but the broker's own, as bytes.
//
// Any thread may use it, for as long as its transport lives, with at most one read and one write under way.
// Callbacks run on gRPC's thread, and must not block. Destroying it unfinished cancels the call.
class IncomingCall : public std::enable_shared_from_this<IncomingCall> {
 public:
  using Metadata = std::multimap<std::string, std::string>;

  struct Response {
    absl::StatusCode code = absl::StatusCode::kOk;
    std::string message{};
    // An encoded google.rpc.Status.
    std::string details{};
    // Each name and value must be one that gRPC allows.
    Metadata trailers{};
    // A last message, which is sent only with OK.
    std::optional<std::string> reply{};
  };

  explicit IncomingCall(std::shared_ptr<AcceptedCall> call);
  IncomingCall(const IncomingCall&) = delete;
  IncomingCall& operator=(const IncomingCall&) = delete;
  ~IncomingCall();

  // "/pkg.Service/Method", or whatever else the peer wrote.
  const std::string& method() const;
  Metadata metadata() const;
  // Names the connection: the same for all its calls, and different for another's.
  std::string peer() const;
  // Infinite if the caller has set no deadline.
  absl::Duration TimeLeft() const;
  // As Transport::CertifiedName().
  std::string certified_name() const;

  // `then` gets nothing once the peer has closed its side, or has gone.
  void Read(std::function<void(std::optional<std::string>)> then);
  // After a read that gave nothing: whether that was because the call has broken, and not closed by the peer.
  bool has_broken_off() const;
  // Only before the headers go, which is with the first message, Finish() or SendHeaders().
  void AddHeader(const std::string& name, const std::string& value);
  void SendHeaders();
  void Write(const std::string& message, std::function<void(bool written)> then);
  // As one write, which gRPC may send in one packet. There is at least one message, and the headers have
  // gone.
  void WriteAll(std::vector<std::string> messages, std::function<void(bool written)> then);
  // Once, and not during a write. `then` runs when all has been written, or the peer has gone.
  void Finish(const Response& response, std::function<void()> then = {});
  // Calls `callback` if the peer cancels or goes, or its deadline passes, before the call has finished.
  void OnCancelled(std::function<void()> callback);

 private:
  const std::shared_ptr<AcceptedCall> call_;
  bool finished_ = false;
};

}  // namespace waybill::transport
