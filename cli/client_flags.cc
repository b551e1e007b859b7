#include "cli/client_flags.h"

#include <algorithm>
#include <utility>

#include "cli/failure.h"
#include "cli/output.h"
#include "view/json.h"
#include "view/text.h"

namespace waybill::cli {

std::vector<Parameter> WithClientFlags(std::vector<Parameter> own) {
  own.insert(own.end(), {kBroker, kAs, kToken, kAuthority, kCertificate, kCertificateKey, kTimeout, kJson});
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
  ClientOptions options{.broker = arguments.Find(kBroker).value_or(""),
                        .token = arguments.Find(kToken).value_or(""),
                        .tls = {.authority = arguments.Find(kAuthority).value_or(""),
                                .certificate = arguments.Find(kCertificate).value_or(""),
                                .key = arguments.Find(kCertificateKey).value_or("")}};
  // A short wait for a result must still leave time to connect and to fetch a schema.
  options.timeout = std::max(TimeoutOf(arguments), absl::Seconds(1));
  options.connect_timeout = std::min(options.connect_timeout, options.timeout);
  absl::StatusOr<Client> client =
      Client::Connect(arguments.Find(kAs).value_or(std::string(application)), options);
  if (absl::IsUnauthenticated(client.status()))
    return WithAdvice(client.status(), "set WAYBILL_TOKEN, or show a certificate with --cert and --cert-key");
  if (!absl::IsUnavailable(client.status())) return client;
  return WithAdvice(
      client.status(),
      "start one with `waybill broker`, or name another with --broker; one with TLS needs --ca");
}

absl::StatusOr<admin::Response> Query(const Arguments& arguments, admin::Request request) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  return Admin(*client).Ask(Addressed(arguments, std::move(request)));
}

absl::StatusOr<admin::NodeStatus> FetchStatus(const Arguments& arguments) {
  admin::Request request;
  request.mutable_status()->set_partition_totals(true);
  const absl::StatusOr<admin::Response> response = Query(arguments, std::move(request));
  if (!response.ok()) return response.status();
  return response->status();
}

absl::StatusOr<admin::Response> Change(const Arguments& arguments, admin::Request request) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  absl::StatusOr<admin::Response> response = Admin(*client).AskAll(Addressed(arguments, std::move(request)));
  if (!response.ok()) return CallError(response.status());
  return response;
}

absl::Status ChangeMessages(const Arguments& arguments, admin::Request request, std::string_view verb,
                            std::string_view noun) {
  const absl::StatusOr<admin::Response> response = Change(arguments, std::move(request));
  if (!response.ok()) return response.status();
  Print(arguments.Has(kJson) ? view::JsonObject().Number(verb, response->affected()).ToString()
                             : std::string(verb) + " " + view::Counted(response->affected(), noun));
  return absl::OkStatus();
}

absl::Status ChangeNamed(const Arguments& arguments, admin::Request request, std::string_view verb,
                         std::string_view name) {
  const absl::StatusOr<admin::Response> response = Change(arguments, std::move(request));
  if (!response.ok()) return response.status();
  Warn({response->concerns().begin(), response->concerns().end()});
  Print(arguments.Has(kJson) ? view::JsonObject().Text(verb, name).ToString()
                             : std::string(verb) + " " + view::Printable(name));
  return absl::OkStatus();
}

}  // namespace waybill::cli
