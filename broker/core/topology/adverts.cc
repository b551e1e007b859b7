#include "broker/core/topology/adverts.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/notice.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxAdverts = 100'000;
constexpr size_t kMaxBytes = 256 * kMiB;

// An advert leaves its node only after its commit, so a node that meets a newer one of its own has lost
// part of its store. The upper half of a version counts these losses, and so tells the other nodes.
constexpr int kLossShift = 32;
// A neighbour that claims more is not believed, since that could use up the count.
constexpr uint64_t kMaxUnknownLosses = 1000;
uint64_t LossesOf(const wire::Advert& advert) { return advert.version() >> kLossShift; }

absl::Status Check(const wire::Advert& advert) {
  absl::Status status = wire::CheckName("node", advert.node());
  if (!advert.subject().empty()) {
    status.Update(wire::CheckName("application", advert.subject()));
    return status;
  }
  wire::Profile profile;
  if (!profile.ParseFromString(advert.content()))
    return absl::InvalidArgumentError("a node's profile does not parse");
  for (const auto& link : profile.links()) status.Update(wire::CheckName("node", link.node()));
  for (const auto& application : profile.applications())
    status.Update(wire::CheckName("application", application.name()));
  return status;
}

}  // namespace

Adverts::Adverts(const Deps& deps, const std::vector<wire::Advert>& saved) : deps_(deps) {
  for (const wire::Advert& advert : saved) Remember(advert);
}

const wire::Advert* Adverts::Find(const Name& name) const {
  const auto found = adverts_.find(name);
  return found == adverts_.end() ? nullptr : &found->second;
}

bool Adverts::Publish(const std::string& subject, std::string content) {
  const wire::Advert* last = Find({deps_.settings.node, subject});
  if (last != nullptr && last->content() == content) return false;
  wire::Advert advert;
  advert.set_node(deps_.settings.node);
  advert.set_subject(subject);
  // A version counts up only past one that a neighbour may have. Otherwise a restored node could overtake its
  // lost adverts while it is cut off, and nobody would notice the loss.
  advert.set_version(last == nullptr ? 1 : last->version() + (last->unsent() ? 0 : 1));
  advert.set_unsent(true);
  advert.set_tag(deps_.random());
  advert.set_content(std::move(content));
  Save(std::move(advert));
  return true;
}

absl::StatusOr<bool> Adverts::Learn(wire::Advert&& advert) {
  const wire::Advert* known = Find({advert.node(), advert.subject()});
  if (known != nullptr && !IsNewer(advert, *known)) return false;
  if (absl::Status valid = Check(advert); !valid.ok()) return valid;
  const size_t bytes = bytes_ + advert.content().size() - (known == nullptr ? 0 : known->content().size());
  if ((known == nullptr && adverts_.size() >= kMaxAdverts) || (bytes > kMaxBytes && bytes > bytes_)) {
    deps_.effects.Log(Severity::kWarning,
                      absl::StrCat("no room to keep what node \"", advert.node(), "\" says of itself"));
    return false;
  }
  if (Supersede(advert)) return true;
  advert.clear_unsent();
  Replace(known, std::move(advert));
  return true;
}

bool Adverts::Supersede(const wire::Advert& heard) {
  const wire::Advert* own =
      heard.node() == deps_.settings.node ? Find({heard.node(), heard.subject()}) : nullptr;
  if (own == nullptr || heard.version() < own->version() || heard.tag() == own->tag()) return false;
  if (LossesOf(heard) > LossesOf(*own) + kMaxUnknownLosses) return false;
  ReplaceOwn(*own, LossesOf(heard) + 1);
  return true;
}

void Adverts::ReportLoss() {
  const wire::Advert& own = *Find({deps_.settings.node, ""});
  ReplaceOwn(own, LossesOf(own) + 1);
}

void Adverts::ReplaceOwn(const wire::Advert& own, uint64_t losses) {
  wire::Advert advert = own;
  advert.set_version(losses << kLossShift);
  advert.set_tag(deps_.random());
  advert.set_unsent(true);
  Replace(&own, std::move(advert));
}

void Adverts::OnSent(const Name& name) {
  wire::Advert& advert = adverts_.at(name);
  if (!advert.unsent()) return;
  advert.clear_unsent();
  deps_.effects.Put(records::AdvertKey(advert.node(), advert.subject()), advert);
}

// A node lists its applications in the order of their names.
const wire::Profile::Application* Adverts::FindApplication(const std::string& node,
                                                           const std::string& application) const {
  const auto profile = profiles_.find(node);
  if (profile == profiles_.end()) return nullptr;
  const auto& applications = profile->second.applications();
  const auto found =
      std::ranges::lower_bound(applications, application, {}, &wire::Profile::Application::name);
  return found != applications.end() && found->name() == application ? &*found : nullptr;
}

bool Adverts::IsQueueFull(const std::string& node, const std::string& queue) const {
  return with_full_queues_.contains(node) &&
         std::ranges::binary_search(profiles_.at(node).full_queues(), queue);
}

void Adverts::Replace(const wire::Advert* known, wire::Advert advert) {
  if (known != nullptr && advert.subject().empty() && LossesOf(advert) > LossesOf(*known)) {
    deps_.alarms.Raise(absl::StrCat("node \"", advert.node(),
                                    "\" was wiped or restored; what it had accepted since may be lost"));
  }
  Save(std::move(advert));
}

void Adverts::Save(wire::Advert advert) {
  deps_.effects.Put(records::AdvertKey(advert.node(), advert.subject()), advert);
  Remember(std::move(advert));
}

void Adverts::Remember(wire::Advert advert) {
  if (advert.subject().empty()) {
    wire::Profile& profile = profiles_[advert.node()];
    profile.ParseFromString(advert.content());
    profile.full_queues().empty() ? void(with_full_queues_.erase(advert.node()))
                                  : void(with_full_queues_.insert(advert.node()));
  }
  wire::Advert& kept = adverts_[{advert.node(), advert.subject()}];
  bytes_ += advert.content().size() - kept.content().size();
  kept = std::move(advert);
}

}  // namespace waybill::core
