#include "tests/client/story.h"

#include <utility>

#include "google/protobuf/text_format.h"

namespace waybill::story {

Scene::Scene(std::string broker_address)
    : address(std::move(broker_address)), shop(Connect("Shop")), desk(shop, "Desk") {}

ClientOptions Scene::Options(ClientOptions options) const {
  if (options.broker.empty()) options.broker = address;
  options.connect_timeout = kPatience;
  return options;
}

Client Scene::Connect(std::string_view application, ClientOptions options) const {
  return Must(Client::Connect(application, Options(std::move(options))));
}

Clerk Scene::Hire(Script script, ClientOptions options) {
  return {"Desk", Options(std::move(options)), journal, std::move(script)};
}

MessageId Scene::File(std::string text, const CallOptions& options) const {
  return Must(desk.post().File(NoteOf(std::move(text)), options));
}

void Scene::FileAll(const Texts& texts, const CallOptions& options) const {
  std::vector<Call<google::protobuf::Empty>> calls;
  for (const std::string& text : texts) calls.push_back(desk.async().File(NoteOf(text), options));
  for (const auto& call : calls) Must(call.Result(kPatience));
}

absl::StatusOr<admin::Response> Scene::TryAdmin(const std::string& request) const {
  admin::Request parsed;
  if (!google::protobuf::TextFormat::ParseFromString(request, &parsed)) {
    throw std::invalid_argument("not an admin request: " + request);
  }
  return Admin(shop).AskAll(std::move(parsed));
}

void Scene::ConfigureDesk(const std::string& settings) const {
  Administer("add_application { name: 'Desk' " + settings + " }");
}

admin::ApplicationStatus Scene::StatusOfDesk() const {
  const admin::Response response = Administer("status {}");
  for (const admin::ApplicationStatus& application : response.status().applications()) {
    if (application.settings().name() == "Desk") return application;
  }
  return {};
}

std::vector<Report> Scene::DeadLetters() const {
  const admin::Response response = Administer("list_dead {}");
  return {response.messages().begin(), response.messages().end()};
}

void Scene::AwaitInstances(uint32_t count) const {
  if (Eventually([&] { return TryAdmin("status {}").ok() && StatusOfDesk().instances() == count; })) return;
  throw std::runtime_error(absl::StrCat("Desk does not have ", count, " instances"));
}

void Scene::AwaitDrained() const {
  if (Eventually([&] { return StatusOfDesk().messages() == 0; })) return;
  throw std::runtime_error("Desk's queue does not drain: " + StatusOfDesk().ShortDebugString());
}

std::string IdField(const MessageId& id) {
  std::string fields;
  google::protobuf::TextFormat::PrintToString(ToWire(id), &fields);
  return " id { " + fields + " } ";
}

std::vector<MessageId> IdsIn(const admin::Response& response) {
  std::vector<MessageId> ids;
  for (const Report& report : response.messages()) ids.push_back(FromWire(report.message().id()));
  return ids;
}

Texts Story::HandledWithin(absl::Duration span) {
  broker.Advance(span);
  return journal.Take();
}

void Story::Restart() {
  const uint32_t instances = StatusOfDesk().instances();
  broker.Restart();
  AwaitInstances(instances);
}

}  // namespace waybill::story
