#include "tests/network/site.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "broker/storage/store/borrowed_store.h"

namespace waybill::network_test {
namespace {

void Must(const absl::Status& status) {
  if (!status.ok()) throw std::runtime_error(status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> value) {
  Must(value.status());
  return *std::move(value);
}

Client ConnectTo(const std::string& address, std::string_view application) {
  return Must(Client::Connect(application, {.broker = address, .connect_timeout = absl::Minutes(1)}));
}

template <typename Items, typename NameOf>
typename Items::value_type Named(const Items& items, std::string_view name, NameOf name_of) {
  const auto found = std::ranges::find(items, name, name_of);
  return found == items.end() ? typename Items::value_type() : *found;
}

}  // namespace

Site::Site(const std::string& name) : config_{.settings = {.node = name}, .listen = {port_.address()}} {}

void Site::DeclareNeighbour(const std::string& neighbour, const std::string& address) {
  admin::NodeSettings& node = settings().nodes.emplace_back();
  node.set_name(neighbour);
  node.set_address(address);
  node.add_links(name());
}

admin::ApplicationSettings& Site::DeclareApplication(const std::string& application) {
  admin::ApplicationSettings& declared = settings().applications.emplace_back();
  declared.set_name(application);
  return declared;
}

void Site::Start() {
  broker_ = Must(server::Broker::Start(
      config_, {.open_store = [this] { return std::make_unique<store::BorrowedStore>(*store_); }}));
}

void Site::Reload() { Must(broker_->Reload(settings())); }

store::Batch Site::Backup() const {
  store::Batch backup;
  Must(store_->Scan("", "\xff\xff", [&](std::string_view key, std::string_view value) {
    backup.emplace(key, value);
    return true;
  }));
  return backup;
}

void Site::Restore(const store::Batch& backup) {
  store_ = std::make_unique<store::MemoryStore>();
  Must(store_->Commit(backup));
}

Client Site::Connect(std::string_view application) const { return ConnectTo(address(), application); }

admin::NodeStatus Site::Status() const { return StatusAt(address()); }

admin::NodeStatus StatusAt(const std::string& address) {
  admin::Request request;
  request.mutable_status();
  return Must(Admin(ConnectTo(address, "Operator")).Ask(request)).status();
}

admin::ApplicationStatus ApplicationIn(const admin::NodeStatus& status, std::string_view name) {
  return Named(status.applications(), name, [](const auto& found) { return found.settings().name(); });
}

admin::KnownNode NodeIn(const admin::NodeStatus& status, std::string_view name) {
  return Named(status.nodes(), name, &admin::KnownNode::name);
}

admin::LinkStatus LinkIn(const admin::NodeStatus& status, std::string_view neighbour) {
  return Named(status.links(), neighbour, &admin::LinkStatus::node);
}

uint64_t BacklogIn(const admin::NodeStatus& status) {
  uint64_t messages = 0;
  for (const admin::TransitStatus& transit : status.transits()) messages += transit.messages();
  return messages;
}

}  // namespace waybill::network_test
