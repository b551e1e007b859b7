// Converts the requests of typed calls from and to JSON.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "connector/broker/access.h"
#include "waybill/client.h"

namespace waybill::connector {

absl::StatusOr<std::shared_ptr<view::Schema>> ParseSchema(const std::vector<std::string>& protos,
                                                          const std::vector<std::string>& import_dirs);

// The request of a call, or a typed event. Nothing if the schema does not know all of it.
std::optional<std::string> RequestAsJson(view::Schema& schema, const std::string& method,
                                         const std::string& payload);

struct Request {
  std::string payload;
  // From the request's key field.
  std::string key{};
};

// Makes requests by the configured schema, or else by what the destination last hosted. It fetches that once,
// so it should live no longer than a batch.
class RequestWriter {
 public:
  RequestWriter(Client client, std::shared_ptr<view::Schema> configured);

  // NOT_FOUND if no schema has the method, and INVALID_ARGUMENT if the JSON is not its request.
  absl::StatusOr<Request> FromJson(const std::string& destination, const std::string& method,
                                   const std::string& json);

 private:
  using FoundSchema = absl::StatusOr<std::shared_ptr<view::Schema>>;

  FoundSchema SchemaFor(const std::string& destination, const std::string& method);

  const Client client_;
  const std::shared_ptr<view::Schema> configured_;
  std::map<std::string, FoundSchema> hosted_;
};

}  // namespace waybill::connector
