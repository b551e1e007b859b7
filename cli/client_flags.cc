#include "cli/client_flags.h"

#include <algorithm>
#include <utility>

#include "cli/failure.h"
#include "cli/json.h"
#include "cli/output.h"
#include "cli/text.h"

namespace waybill::cli {
namespace {

// Unlike a look, a change can have an unknown outcome.
absl::StatusOr<admin::Response> Change(const Arguments& arguments, admin::Request request) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  absl::StatusOr<admin::Response> response = Admin(*client).AskAll(Addressed(arguments, std::move(request)));
  if (!response.ok()) return CallError(response.status());
  return response;
}

}  // namespace

std::vector<Parameter> WithClientFlags(std::vector<Parameter> own) {
  own.insert(own.end(), {kBroker, kAs, kTimeout, kJson});
  return own;
}

std::vector<Parameter> WithAdminFlags(std::vector<Parameter> own) {
  own.emplace_back(kAnsweringNode);
  return WithClientFlags(std::move(own));
}

admin::Request Addressed(const Arguments& arguments, admin::Request request) {
  request.set_node(arguments.Find(kAnsweringNode).value_or(""));
  return request;
}

absl::Duration TimeoutOf(const Arguments& arguments) {
  return arguments.Find(kTimeout).value_or(ClientOptions().timeout);
}

absl::StatusOr<Client> Connect(const Arguments& arguments, std::string_view application) {
  ClientOptions options{.broker = arguments.Find(kBroker).value_or("")};
  // A short wait for a result must still leave time to connect and to fetch a schema.
  options.timeout = std::max(TimeoutOf(arguments), absl::Seconds(1));
  options.connect_timeout = std::min(options.connect_timeout, options.timeout);
  absl::StatusOr<Client> client =
      Client::Connect(arguments.Find(kAs).value_or(std::string(application)), options);
  if (!absl::IsUnavailable(client.status())) return client;
  return WithAdvice(client.status(), "start one with `waybill broker`, or name another with --broker");
}

absl::StatusOr<admin::Response> Look(const Arguments& arguments, admin::Request request) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  return Admin(*client).Ask(Addressed(arguments, std::move(request)));
}

absl::Status ChangeMessages(const Arguments& arguments, admin::Request request, std::string_view verb,
                            std::string_view noun) {
  const absl::StatusOr<admin::Response> response = Change(arguments, std::move(request));
  if (!response.ok()) return response.status();
  Print(arguments.Has(kJson) ? JsonObject().Number(verb, response->affected()).ToString()
                             : std::string(verb) + " " + Counted(response->affected(), noun));
  return absl::OkStatus();
}

absl::Status ChangeNamed(const Arguments& arguments, admin::Request request, std::string_view verb,
                         std::string_view name) {
  const absl::StatusOr<admin::Response> response = Change(arguments, std::move(request));
  if (!response.ok()) return response.status();
  Print(arguments.Has(kJson) ? JsonObject().Text(verb, name).ToString()
                             : std::string(verb) + " " + Printable(name));
  return absl::OkStatus();
}

}  // namespace waybill::cli
