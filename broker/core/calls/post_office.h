#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "broker/core/application/directory.h"
#include "broker/core/calls/direct_calls.h"

namespace waybill::core {

// Writes on a message what only the first broker may: its node, sender, rule and times.
void Postmark(wire::Message& message, const Commons& commons, const std::string& source, wire::Rule rule);

// Decides where each message goes, and whether there is room for it.
class PostOffice {
 public:
  PostOffice(Commons& commons, Directory& directory, DirectCalls& calls)
      : commons_(commons), directory_(directory), calls_(calls) {}

  // For a client's message, which may be refused. It is then left as it was.
  absl::Status Accept(wire::Message& message);
  // For a message whose sender can no longer be told. It passes limits, and with nowhere to go it becomes
  // a dead letter.
  void Deliver(wire::Message&& message);
  void Call(const CallKey& caller, wire::Message&& message);

 private:
  absl::Status CheckNode(const std::string& destination) const;
  absl::Status CheckSpace(const wire::Message& message) const;
  absl::StatusOr<Application*> Open(const std::string& destination);

  Commons& commons_;
  Directory& directory_;
  DirectCalls& calls_;
};

}  // namespace waybill::core
