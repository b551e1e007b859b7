#include <chrono>
#include <set>
#include <string>
#include <utility>
#include <variant>

#include "absl/strings/str_cat.h"
#include "cli/client_flags.h"
#include "cli/commands/commands.h"
#include "cli/failure.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "view/events.h"
#include "view/text.h"

namespace waybill::cli::watch_command {
namespace {

constexpr Option<std::string> kPattern{"PATTERN", ReadTopicPattern,
                                       "Topics: '*' stands for one word, and a final '#' for any number"};
constexpr Option<int64_t> kCount{"--count N", ReadCount, "Stop after this many events"};
// After this it fetches the schemas again, to follow deploys.
constexpr std::chrono::seconds kSchemaLifetime{10};

// An application's account may not read the status, and so has only its own schema.
view::EventDecoder::Schemas FetchSchemas(const Client& client, const std::string& own_name) {
  const Admin admin(client);
  admin::Request request;
  request.mutable_status();
  const admin::Response response = admin.Ask(std::move(request)).value_or(admin::Response());
  std::set<std::string> names;
  view::EventDecoder::Schemas schemas;
  const auto add = [&](const std::string& application, const std::string& node) {
    if (names.contains(application)) return;
    auto schema = view::Schema::Fetch(admin, absl::StrCat(application, "@", node));
    if (!schema.ok()) return;
    names.insert(application);
    schemas.push_back(*std::move(schema));
  };
  add(own_name, client.node());
  for (const admin::KnownNode& node : response.status().nodes()) {
    for (const std::string& application : node.applications()) add(application, node.name());
  }
  return schemas;
}

void PrintGap(const WatchGap& gap, bool json) {
  if (json) return Print(view::WatchGapJson(gap).ToString());
  Note(absl::StrCat(gap.missed ? "missed " + view::Counted(*gap.missed, "event") : "may miss events",
                    " of node ", gap.node, ": ", gap.why));
}

void PrintEvent(const WatchedEvent& event, const view::Payload& payload, bool json) {
  Print(json ? view::WatchedEventJson(event, payload).ToString()
             : absl::StrCat(view::Printable(event.topic), " ", payload.ToText()));
}

absl::Status Follow(const Arguments& arguments, const Watcher& watcher, view::EventDecoder& decoder) {
  auto schemas_due = std::chrono::steady_clock::now();
  for (int64_t left = arguments.Find(kCount).value_or(kUnlimited); left > 0 && !StopRequested();) {
    const absl::StatusOr<Watched> next = watcher.Next(absl::FromChrono(kStopCheckInterval));
    if (absl::IsDeadlineExceeded(next.status())) continue;
    if (!next.ok()) return next.status();
    if (const auto now = std::chrono::steady_clock::now(); now >= schemas_due) {
      decoder.Forget();
      schemas_due = now + kSchemaLifetime;
    }
    if (const auto* event = std::get_if<WatchedEvent>(&*next)) {
      PrintEvent(*event, decoder.Masked(*event), arguments.Has(kJson));
      --left;
    } else {
      PrintGap(std::get<WatchGap>(*next), arguments.Has(kJson));
    }
    if (absl::Status written = Flush(); !written.ok()) return written;
  }
  return absl::OkStatus();
}

absl::Status Run(const Arguments& arguments) {
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  const absl::StatusOr<Watcher> watcher = client->Watch(arguments.Get(kPattern));
  if (!watcher.ok()) return watcher.status();
  CatchStopSignals();
  Note("watching " + arguments.Get(kPattern));
  const std::string own_name = arguments.Find(kAs).value_or(std::string(kDefaultApplication));
  view::EventDecoder decoder([&] { return FetchSchemas(*client, own_name); });
  return Follow(arguments, *watcher, decoder);
}

}  // namespace

Command Definition() {
  return {.name = "watch",
          .summary = "Print the events of the whole network as they are published",
          .examples = {"waybill watch 'orders.#'", "waybill watch orders.paid --count 1 --json"},
          .parameters = WithClientFlags({Required(kPattern), kCount}),
          .run = Run};
}

}  // namespace waybill::cli::watch_command
