#include "tests/client/fixture.h"

#include <utility>

#include "google/protobuf/text_format.h"

namespace waybill::story {

ShopAndDesk::ShopAndDesk(std::string broker_address)
    : address(std::move(broker_address)), shop(Connect("Shop")), desk(shop, "Desk") {}

ClientOptions ShopAndDesk::Options(ClientOptions options) const {
  if (options.broker.empty()) options.broker = address;
  options.connect_timeout = kPatience;
  return options;
}

Client ShopAndDesk::Connect(std::string_view application, ClientOptions options) const {
  return Must(Client::Connect(application, Options(std::move(options))));
}

DeskInstance ShopAndDesk::StartDesk(Script script, ClientOptions options) {
  return {"Desk", Options(std::move(options)), journal, std::move(script)};
}

MessageId ShopAndDesk::File(std::string text, const CallOptions& options) const {
  return Must(desk.post().File(NoteOf(std::move(text)), options));
}

void ShopAndDesk::FileAll(const Texts& texts, const CallOptions& options) const {
  std::vector<Call<google::protobuf::Empty>> calls;
  for (const std::string& text : texts) calls.push_back(desk.async().File(NoteOf(text), options));
  for (const auto& call : calls) Must(call.Result(kPatience));
}

absl::StatusOr<admin::Response> ShopAndDesk::TryAskAdmin(const std::string& request) const {
  admin::Request parsed;
  if (!google::protobuf::TextFormat::ParseFromString(request, &parsed)) {
    throw std::invalid_argument("not an admin request: " + request);
  }
  return Admin(shop).AskAll(std::move(parsed));
}

void ShopAndDesk::ConfigureDesk(const std::string& settings) const {
  AskAdmin("add_application { name: 'Desk' " + settings + " }");
}

admin::ApplicationStatus ShopAndDesk::StatusOfDesk() const {
  const admin::Response response = AskAdmin("status {}");
  for (const admin::ApplicationStatus& application : response.status().applications()) {
    if (application.settings().name() == "Desk") return application;
  }
  return {};
}

std::vector<Report> ShopAndDesk::DeadLetters() const {
  const admin::Response response = AskAdmin("list_dead {}");
  return {response.messages().begin(), response.messages().end()};
}

void ShopAndDesk::AwaitInstances(uint32_t count) const {
  if (Eventually([&] { return TryAskAdmin("status {}").ok() && StatusOfDesk().instances() == count; }))
    return;
  throw std::runtime_error(absl::StrCat("Desk does not have ", count, " instances"));
}

void ShopAndDesk::AwaitDrained() const {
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

Texts ClientTest::HandledWithin(absl::Duration span) {
  broker.Advance(span);
  return journal.Take();
}

void ClientTest::Restart() {
  const uint32_t instances = StatusOfDesk().instances();
  broker.Restart();
  AwaitInstances(instances);
}

}  // namespace waybill::story
