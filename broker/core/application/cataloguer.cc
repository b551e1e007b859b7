#include "broker/core/application/cataloguer.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace waybill::core {
namespace {

constexpr Millis kIssuePause = 50;
// Up to this many adverts and applications, a catalog costs too little to be worth a pause.
constexpr size_t kCheapSize = 100;

}  // namespace

Cataloguer::Cataloguer(Commons& commons, Directory& directory, Network& network)
    : Task(commons.agenda), commons_(commons), directory_(directory), network_(network) {
  network.Subscribe(*this);
  Stir();
}

void Cataloguer::OnSchemaChanged() {
  stale_ = true;
  Stir();
}

void Cataloguer::Step(Wake& wake) {
  if (!stale_) return;
  if (commons_.now.steady < next_issue_) return wake.AtSteady(next_issue_);
  stale_ = false;
  if (directory_.all().size() + network_.adverts().all().size() > kCheapSize)
    next_issue_ = commons_.now.steady + kIssuePause;
  auto catalog = std::make_shared<Catalog>();
  catalog->node = commons_.settings.node;
  catalog->accounts = commons_.settings.accounts;
  AddApplications(*catalog);
  AddSchemas(*catalog);
  commons_.effects.catalog = std::move(catalog);
}

void Cataloguer::AddApplications(Catalog& catalog) {
  const auto assign = [&](const admin::ApplicationSettings& settings) {
    for (const std::string& service : settings.services()) catalog.assigned[service].insert(settings.name());
  };
  // The file also names the applications of other nodes.
  for (const admin::ApplicationSettings& settings : commons_.settings.applications) assign(settings);
  for (const auto& [name, application] : directory_.all()) {
    assign(application.settings());
    if (!application.settings().endpoints().empty()) catalog.with_endpoints.push_back(application.settings());
  }
}

void Cataloguer::AddSchemas(Catalog& catalog) {
  auto earlier = std::exchange(schemas_, {});
  for (const auto& [name, advert] : network_.adverts().all()) {
    if (advert.subject().empty() || advert.content().empty()) continue;
    const std::pair edition(name, advert.tag());
    std::shared_ptr<const wire::Schema>& schema = schemas_[edition] = earlier[edition];
    if (!schema) {
      auto parsed = std::make_shared<wire::Schema>();
      if (!parsed->ParseFromString(advert.content())) continue;
      schema = std::move(parsed);
    }
    catalog.hosted[absl::StrCat(advert.subject(), "@", advert.node())] = schema;
  }
}

}  // namespace waybill::core
