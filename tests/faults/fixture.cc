#include "tests/faults/fixture.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_replace.h"
#include "google/protobuf/text_format.h"

namespace waybill::faults {

Texts Numbered(const std::string& prefix, int count) {
  Texts texts;
  texts.reserve(count);
  for (int i = 0; i < count; ++i) texts.push_back(absl::StrCat(prefix, i));
  return texts;
}

Client Connect(const std::string& address, std::string_view application, ClientOptions options) {
  options.broker = address;
  options.connect_timeout = kPatience;
  return Must(Client::Connect(application, options));
}

void SendAll(const Client& client, const Address& to, const Texts& payloads, const CallOptions& options) {
  std::vector<Call<std::string>> calls;
  for (const std::string& payload : payloads)
    calls.push_back(client.Start(to, {.payload = payload}, options));
  for (const auto& call : calls) Must(call.Accepted(kPatience));
}

absl::StatusOr<admin::Response> Operator::Ask(const std::string& request, const MessageId& id) const {
  const std::string id_text =
      absl::StrCat("{ node: '", id.node(), "' stream: ", id.stream(), " number: ", id.number(), " }");
  admin::Request parsed;
  if (!google::protobuf::TextFormat::ParseFromString(absl::StrReplaceAll(request, {{"$ID", id_text}}),
                                                     &parsed))
    throw std::invalid_argument(request);
  return admin_.AskAll(parsed);
}

admin::ApplicationStatus Operator::StatusOf(std::string_view application) const {
  const admin::NodeStatus status = Status();
  for (const admin::ApplicationStatus& found : status.applications()) {
    if (found.settings().name() == application) return found;
  }
  return {};
}

void Operator::AwaitStatus(const std::function<bool(const admin::NodeStatus&)>& holds) const {
  if (!Eventually([&] { return holds(Status()); }))
    throw std::runtime_error("the status is still:\n" + Status().DebugString());
}

void Operator::AwaitMessages(std::string_view application, uint64_t count) const {
  if (!Eventually([&] { return StatusOf(application).messages() == count; }))
    throw std::runtime_error(absl::StrCat("waited for ", count, " messages:\n", Status().DebugString()));
}

Report Operator::AwaitTrace(const MessageId& id, Report::State state, std::string_view waiting_for) const {
  absl::StatusOr<Report> report;
  const bool reached = Eventually([&] {
    report = admin_.Trace(id);
    return report.ok() && report->state() == state && report->waiting_for().starts_with(waiting_for);
  });
  if (!reached) throw std::runtime_error("the trace is still:\n" + Must(report).DebugString());
  return *report;
}

Worker::Worker(const std::string& address, std::string_view application, Client::MessageHandler handler,
               const ClientOptions& options)
    : client_(Connect(address, application, options)) {
  Must(client_.OnMessage([this, handler = std::move(handler)](Context& context, const std::string& payload) {
    {
      const std::scoped_lock lock(mutex_);
      payloads_.push_back(payload.substr(0, payload.find(' ')));
    }
    return handler ? handler(context, payload) : std::string();
  }));
}

Texts Worker::Await(size_t count) const {
  EXPECT_TRUE(Eventually([&] {
    const std::scoped_lock lock(mutex_);
    return payloads_.size() >= count;
  })) << "waited for "
      << count;
  const std::scoped_lock lock(mutex_);
  return payloads_;
}

TwoNodes::TwoNodes(const std::string& hub_config, const std::string& edge_config)
    : hub(absl::StrCat("[broker]\nnode = 'hub'\n", hub_config, "\n[[node]]\nname = 'hub'\nlinks = 'edge'\n")),
      edge(absl::StrCat("[broker]\nnode = 'edge'\n", edge_config,
                        "\n[[node]]\nname = 'hub'\nlinks = 'edge'\naddress = '", hub.address(), "'\n")) {
  AwaitLink();
}

void TwoNodes::AwaitLink() const {
  Operator(edge.address()).AwaitStatus([](const admin::NodeStatus& status) {
    return std::ranges::any_of(status.nodes(), [](const admin::KnownNode& node) {
      return node.name() == "hub" && node.reachable() && !node.links().empty();
    });
  });
}

}  // namespace waybill::faults
