// What the commands that talk to a broker share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"
#include "cli/values.h"
#include "rpc/wire/units.h"
#include "waybill/admin.h"
#include "waybill/client.h"

namespace waybill::cli {

inline constexpr std::string_view kDefaultApplication = "cli";

inline constexpr Option<std::string> kBroker{
    "--broker ADDR", ReadBrokerAddresses,
    "HOST:PORT or unix:PATH, or several with commas between (default: $WAYBILL_BROKER, or 127.0.0.1:10905)"};
inline constexpr Option<std::string> kToken{
    "--token TOKEN", ReadNonEmpty,
    "The account's token (default: $WAYBILL_TOKEN, which other users cannot see)"};
inline constexpr Option<std::string> kAuthority{"--ca FILE", ReadNonEmpty,
                                                "Speak TLS, and trust this authority (default: $WAYBILL_CA)"};
inline constexpr Option<std::string> kCertificate{"--cert FILE", ReadNonEmpty,
                                                  "The account's certificate (default: $WAYBILL_CERT)"};
inline constexpr Option<std::string> kCertificateKey{"--cert-key FILE", ReadNonEmpty,
                                                     "The certificate's key (default: $WAYBILL_KEY)"};
inline constexpr Option<std::string> kAs{"--as APP", ReadApplication,
                                         "Connect as this application (default: cli)"};
inline constexpr Option<absl::Duration> kTimeout{"--timeout DURATION", wire::ParseDuration,
                                                 "How long to wait for an answer (default: 30s)"};
inline constexpr Switch kJson{"--json", "Print JSON, one object a line"};

inline constexpr Option<std::string> kAnsweringNode{
    "--node NODE", ReadNode, "Ask this node, through the broker (default: the broker's own)"};
inline constexpr Option<MessageId> kMessageId{"ID", ReadId,
                                              "The message's id, as `send` or `call` printed it"};

// A command's own parameters, and then --broker, --as, the credentials, --timeout and --json.
std::vector<Parameter> WithClientFlags(std::vector<Parameter> own);

// The same, with --node.
std::vector<Parameter> WithAdminFlags(std::vector<Parameter> own);

// Returns the request, addressed to the node that --node names.
admin::Request Addressed(const Arguments& arguments, admin::Request request);

absl::Duration TimeoutOf(const Arguments& arguments);

// Connects as `application`, unless --as names another.
absl::StatusOr<Client> Connect(const Arguments& arguments,
                               std::string_view application = kDefaultApplication);

// Connects, and makes an admin request that changes nothing.
absl::StatusOr<admin::Response> Query(const Arguments& arguments, admin::Request request);

// Connects, and asks for the status of the node that --node names. Without that flag, it has the totals of
// partitioned applications.
absl::StatusOr<admin::NodeStatus> FetchStatus(const Arguments& arguments);

// Connects, and makes an admin request that changes something. Unlike a query, it can fail with an unknown
// outcome.
absl::StatusOr<admin::Response> Change(const Arguments& arguments, admin::Request request);

// Connects, makes a change, and prints a line such as "purged 3 messages".
absl::Status ChangeMessages(const Arguments& arguments, admin::Request request, std::string_view verb,
                            std::string_view noun);

// Connects, makes a change, and prints a line such as "paused Mail".
absl::Status ChangeNamed(const Arguments& arguments, admin::Request request, std::string_view verb,
                         std::string_view name);

}  // namespace waybill::cli
