// `waybill call` for a streaming method.
#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "view/schema.h"
#include "waybill/client.h"

namespace waybill::cli {

struct StreamPlan {
  Address to;
  // "pkg.Service/Method".
  std::string name;
  const google::protobuf::MethodDescriptor* method = nullptr;
  Streaming streaming = Streaming::kNone;
  // The only request, encoded. Without it, each line of standard input is one, as JSON.
  std::optional<std::string> request{};
  CallOptions options{};
  // Prints objects that also hold the id.
  bool json = false;
};

// Makes a direct call, and prints each reply on a line as it comes. A line that is no valid request cancels
// the call, so that its handler does not take the earlier ones for all.
absl::Status CallStream(const Client& client, view::Schema& schema, StreamPlan plan);

}  // namespace waybill::cli
