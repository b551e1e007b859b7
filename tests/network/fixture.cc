#include "tests/network/fixture.h"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <stdexcept>

namespace waybill::network_test {
namespace {

void AwaitStatus(const Site& site, const std::string& what,
                 const std::function<bool(const admin::NodeStatus&)>& holds) {
  if (Eventually([&] { return holds(site.Status()); })) return;
  throw std::runtime_error(absl::StrCat("waited in vain for ", what, ":\n", site.Status().DebugString()));
}

}  // namespace

Texts Numbers(int count, int first) {
  Texts numbers;
  numbers.reserve(count);
  for (int i = 0; i < count; ++i) numbers.push_back(std::to_string(first + i));
  return numbers;
}

void SendAll(const Client& client, const Address& to, const Texts& payloads, const CallOptions& options) {
  std::vector<Call<std::string>> calls;
  for (const std::string& payload : payloads)
    calls.push_back(client.Start(to, {.payload = payload}, options));
  for (const auto& call : calls) Must(call.Accepted(kPatience));
}

Texts NodesOf(const std::vector<Context::Hop>& trail) {
  Texts nodes;
  for (const Context::Hop& hop : trail) nodes.push_back(hop.node);
  return nodes;
}

Texts NodesOf(const Journey& journey) {
  Texts nodes;
  for (const Report& report : journey.reports) nodes.push_back(report.node());
  return nodes;
}

absl::StatusOr<admin::Response> Ask(const Site& site, const std::string& request) {
  admin::Request parsed;
  if (!google::protobuf::TextFormat::ParseFromString(request, &parsed)) throw std::invalid_argument(request);
  return Admin(site.Connect("Operator")).AskAll(parsed);
}

Receiver::Receiver(const Site& site, std::string_view application) : client_(site.Connect(application)) {
  Must(client_.OnMessage([this, node = site.name()](
                             Context& context, const std::string& payload) -> absl::StatusOr<std::string> {
    const std::scoped_lock lock(mutex_);
    payloads_.push_back(payload);
    envelopes_.try_emplace(payload, context.envelope());
    if (payload == "bad") return absl::InvalidArgumentError("that is bad");
    return absl::StrCat(payload, " at ", node);
  }));
}

Receiver::~Receiver() { client_.Close().IgnoreError(); }

Texts Receiver::payloads() const {
  const std::scoped_lock lock(mutex_);
  return payloads_;
}

Texts Receiver::Await(size_t count) const {
  EXPECT_TRUE(Eventually([&] { return payloads().size() >= count; })) << "waited for " << count;
  return payloads();
}

Context::Envelope Receiver::EnvelopeOf(const std::string& payload) const {
  EXPECT_TRUE(Eventually([&] { return std::ranges::count(payloads(), payload) > 0; })) << payload;
  const std::scoped_lock lock(mutex_);
  return envelopes_.at(payload);
}

LinkProxy& NetworkTest::Join(const std::string& dialler, const std::string& listener) {
  LinkProxy& proxy = proxies_.emplace_back(At(listener).address());
  At(dialler).DeclareNeighbour(listener, proxy.address());
  At(listener).DeclareNeighbour(dialler);
  return proxy;
}

void NetworkTest::StartAll() {
  for (auto& [name, site] : sites_) site.Start();
  for (const auto& [name, site] : sites_) {
    AwaitStatus(site, "its links", [](const admin::NodeStatus& status) {
      return std::ranges::all_of(status.links(), &admin::LinkStatus::up);
    });
    for (const auto& [other, unused] : sites_) AwaitReachable(name, other);
  }
}

void NetworkTest::AwaitNextNode(const std::string& from, const std::string& to, const std::string& next) {
  AwaitStatus(At(from), absl::StrCat("a path to ", to, " through ", next), [&](const auto& status) {
    return NodeIn(status, to).reachable() && NodeIn(status, to).next_node() == next;
  });
}

void NetworkTest::AwaitReachable(const std::string& from, const std::string& to, bool reachable) {
  AwaitStatus(At(from), "news of " + to,
              [&](const auto& status) { return NodeIn(status, to).reachable() == reachable; });
}

void NetworkTest::AwaitNoBacklog() {
  // A message may move to a node that was asked already, so all must be empty twice running.
  for (int round = 0; round < 2; ++round) {
    for (const auto& [name, site] : sites_)
      AwaitStatus(site, "an empty backlog", [](const auto& status) { return BacklogIn(status) == 0; });
  }
}

Report NetworkTest::AwaitState(const std::string& from, const MessageId& id, const std::string& node,
                               Report::State state) {
  const Admin admin(At(from).Connect("Operator"));
  absl::StatusOr<Report> report;
  const bool reached = Eventually([&] {
    report = admin.Trace(id);
    return report.ok() && report->node() == node && report->state() == state;
  });
  if (!reached) throw std::runtime_error("the message is still at:\n" + Must(report).DebugString());
  return *report;
}

}  // namespace waybill::network_test
