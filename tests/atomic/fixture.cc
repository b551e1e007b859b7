#include "tests/atomic/fixture.h"

#include <stdexcept>

#include "broker/storage/store/borrowed_store.h"

namespace waybill::atomic_test {
namespace {

template <typename T>
T OrThrow(absl::StatusOr<T> value) {
  if (!value.ok()) throw std::runtime_error(value.status().ToString());
  return *std::move(value);
}

}  // namespace

Note MakeNote(std::string key, std::string text) {
  Note note;
  note.set_key(std::move(key));
  note.set_text(std::move(text));
  return note;
}

absl::Status Journal::Add(std::string entry) {
  const std::lock_guard lock(mutex_);
  entries_.push_back(std::move(entry));
  return absl::OkStatus();
}

Texts Journal::entries() const {
  const std::lock_guard lock(mutex_);
  return entries_;
}

Texts Journal::Await(size_t count) const {
  EXPECT_TRUE(Eventually([&] {
    const std::lock_guard lock(mutex_);
    return entries_.size() >= count;
  }));
  return entries();
}

admin::Response Inspector::Ask(const admin::Request& request) const {
  absl::StatusOr<admin::Response> response;
  EXPECT_TRUE(Eventually([&] { return !absl::IsUnavailable((response = admin_.AskAll(request)).status()); }));
  return absl::IsNotFound(response.status()) ? admin::Response() : OrThrow(response);
}

admin::NodeStatus Inspector::Status() const {
  admin::Request request;
  request.mutable_status();
  return Ask(request).status();
}

admin::ApplicationStatus Inspector::Queue(const std::string& application) const {
  const admin::NodeStatus status = Status();
  for (const admin::ApplicationStatus& queue : status.applications()) {
    if (queue.settings().name() == application) return queue;
  }
  return {};
}

Texts Inspector::Waiting(const std::string& application) const {
  admin::Request request;
  request.mutable_peek()->set_application(application);
  const admin::Response response = Ask(request);
  Texts payloads;
  for (const admin::MessageReport& report : response.messages())
    payloads.push_back(report.message().payload());
  return payloads;
}

Texts Inspector::Dead(const std::string& application) const {
  admin::Request request;
  request.mutable_list_dead()->set_application(application);
  const admin::Response response = Ask(request);
  Texts letters;
  for (const admin::MessageReport& letter : response.messages()) {
    letters.push_back(std::string(ReasonName(letter.reason())) + ": " + letter.last_error().message());
  }
  return letters;
}

Texts Inspector::StateKeys(const std::string& application) const {
  admin::Request request;
  request.mutable_list_states()->set_application(application);
  const admin::Response response = Ask(request);
  Texts keys;
  for (const admin::KeyState& state : response.states()) keys.push_back(state.key());
  return keys;
}

ServiceApplication& OneNodeTest::Host(const std::string& name, Service& service,
                                      const ClientOptions& options) {
  ServiceApplication& application = *applications_.emplace_back(
      std::make_unique<ServiceApplication>(name, broker_.client_options(options)));
  EXPECT_EQ(application.Add(service).Start(), absl::OkStatus());
  return application;
}

Client OneNodeTest::Listen(const std::string& name, Journal& journal) {
  const Client client = broker_.Connect(name);
  const auto note = [name, &journal](Context&, const std::string& payload) {
    journal.Add(payload).IgnoreError();
    return name;
  };
  EXPECT_EQ(client.OnMessage(note), absl::OkStatus());
  return client;
}

void ChainNode::Start() {
  broker_ = OrThrow(server::Broker::Start(
      config_, {.open_store = [this] { return std::make_unique<store::BorrowedStore>(store_); }}));
}

Client ChainNode::Connect(const std::string& application) const {
  return OrThrow(Client::Connect(application, options()));
}

ChainTest::ChainTest() {
  const std::vector<std::pair<std::string, ChainNode*>> chain{
      {"edge", &edge_}, {"hub", &hub_}, {"far", &far_}};
  std::vector<admin::NodeSettings> nodes;
  for (const auto& [name, node] : chain) {
    if (!nodes.empty()) nodes.back().add_links(name);
    nodes.emplace_back().set_name(name);
    nodes.back().set_address(node->port_.address());
  }
  for (const auto& [name, node] : chain) {
    node->config_ = {.settings = {.node = name, .nodes = nodes}, .listen = {node->port_.address()}};
    node->Start();
  }
}

}  // namespace waybill::atomic_test
