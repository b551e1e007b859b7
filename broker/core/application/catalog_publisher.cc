#include "broker/core/application/catalog_publisher.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "waybill/admin.pb.h"

namespace waybill::core {
namespace {

constexpr Millis kPublishInterval = 50;
// Up to this many adverts and applications, a catalog costs too little to be worth a pause.
constexpr size_t kCheapSize = 100;

}  // namespace

CatalogPublisher::CatalogPublisher(const Deps& deps) : Task(deps.scheduler), deps_(deps) {
  deps.network.Subscribe(*this);
  deps.applications.SetWatcher(*this);
}

std::shared_ptr<const wire::Schema> CatalogPublisher::SchemaWith(std::string_view service) const {
  const auto found = by_service_.find(service);
  return found == by_service_.end() ? nullptr : found->second;
}

std::shared_ptr<const wire::Schema> CatalogPublisher::SchemaFor(const Address& address,
                                                                std::string_view service) const {
  const Adverts::Name name(address.node().empty() ? deps_.settings.node : address.node(),
                           address.application());
  const auto found = schemas_.lower_bound({name, 0});
  const bool hosts_it =
      found != schemas_.end() && found->first.first == name && found->second &&
      std::ranges::count(found->second->services(), service, &wire::HostedService::name) > 0;
  return hosts_it ? found->second : SchemaWith(service);
}

void CatalogPublisher::OnSchemaChanged() {
  stale_ = true;
  Schedule();
}

void CatalogPublisher::Step(Wakeup& wakeup) {
  if (!stale_ && applications_version_ == deps_.applications.version()) return;
  if (deps_.now.steady < next_publish_) return wakeup.AtSteady(next_publish_);
  stale_ = false;
  applications_version_ = deps_.applications.version();
  if (deps_.applications.all().size() + deps_.network.adverts().all().size() > kCheapSize)
    next_publish_ = deps_.now.steady + kPublishInterval;
  auto catalog = std::make_shared<Catalog>();
  catalog->node = deps_.settings.node;
  catalog->accounts = deps_.settings.accounts;
  AddApplications(*catalog);
  AddSchemas(*catalog);
  deps_.effects.catalog = std::move(catalog);
}

void CatalogPublisher::AddApplications(Catalog& catalog) {
  const auto assign = [&](const admin::ApplicationSettings& settings) {
    for (const std::string& service : settings.services()) catalog.assigned[service].insert(settings.name());
  };
  // The file also names the applications of other nodes.
  for (const admin::ApplicationSettings& settings : deps_.settings.applications) {
    assign(settings);
    // Without either, its instances on another node may well host what its schema declares.
    if (settings.endpoints().empty() && settings.services().empty()) continue;
    for (const wire::HostedService& service : settings.schema().services())
      catalog.only_declared[settings.name()].insert(service.name());
  }
  for (const auto& [name, application] : deps_.applications.all()) {
    assign(application.settings());
    if (application.schema().given() != nullptr)
      catalog.only_declared[name] = application.schema().OnlyGivenServices();
    if (!application.settings().endpoints().empty()) catalog.with_endpoints.push_back(application.settings());
  }
}

void CatalogPublisher::AddSchemas(Catalog& catalog) {
  auto earlier = std::exchange(schemas_, {});
  by_service_.clear();
  for (const auto& [name, advert] : deps_.network.adverts().all()) {
    if (advert.subject().empty() || advert.content().empty()) continue;
    const std::pair version(name, advert.tag());
    std::shared_ptr<const wire::Schema>& schema = schemas_[version] = earlier[version];
    if (!schema) {
      auto parsed = std::make_shared<wire::Schema>();
      if (!parsed->ParseFromString(advert.content())) continue;
      schema = std::move(parsed);
    }
    catalog.hosted[absl::StrCat(advert.subject(), "@", advert.node())] = schema;
    for (const wire::HostedService& service : schema->services()) by_service_.emplace(service.name(), schema);
  }
}

}  // namespace waybill::core
