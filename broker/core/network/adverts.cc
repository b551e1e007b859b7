#include "broker/core/network/adverts.h"

#include "absl/strings/str_cat.h"
#include "broker/storage/records/keys.h"
#include "rpc/wire/names.h"

namespace waybill::core {
namespace {

constexpr size_t kMaxAdverts = 100'000;
constexpr size_t kMaxBytes = 256 * kMiB;

// An advert leaves its node only after its commit, so a node that meets a newer one of its own has lost
// part of its store. The upper half of a version counts these losses, and so tells the other nodes.
constexpr int kLossShift = 32;
// A greater claim is a lie, which could use up the count.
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

Adverts::Adverts(Commons& commons, const std::vector<wire::Advert>& saved) : commons_(commons) {
  for (const wire::Advert& advert : saved) Remember(advert);
}

const wire::Advert* Adverts::Find(const Name& name) const {
  const auto found = adverts_.find(name);
  return found == adverts_.end() ? nullptr : &found->second;
}

bool Adverts::Publish(const std::string& subject, std::string content) {
  const wire::Advert* last = Find({commons_.settings.node, subject});
  if (last != nullptr && last->content() == content) return false;
  wire::Advert advert;
  advert.set_node(commons_.settings.node);
  advert.set_subject(subject);
  // A version counts up only past one that a neighbour may have. Otherwise a restored node could overtake its
  // lost adverts while it is cut off, and nobody would notice the loss.
  const bool is_untold = !untold_.insert(subject).second;
  advert.set_version(last == nullptr ? 1 : last->version() + (is_untold ? 0 : 1));
  advert.set_tag(commons_.random());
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
    commons_.Log(Severity::kWarning,
                 absl::StrCat("no room to keep what node \"", advert.node(), "\" says of itself"));
    return false;
  }
  if (Outbid(advert)) return true;
  Replace(known, std::move(advert));
  return true;
}

bool Adverts::Outbid(const wire::Advert& heard) {
  const wire::Advert* own =
      heard.node() == commons_.settings.node ? Find({heard.node(), heard.subject()}) : nullptr;
  if (own == nullptr || heard.version() < own->version() || heard.tag() == own->tag()) return false;
  if (LossesOf(heard) > LossesOf(*own) + kMaxUnknownLosses) return false;
  wire::Advert advert = *own;
  advert.set_version((LossesOf(heard) + 1) << kLossShift);
  advert.set_tag(commons_.random());
  Replace(own, std::move(advert));
  return true;
}

void Adverts::OnTold(const Name& name) {
  if (name.first == commons_.settings.node) untold_.erase(name.second);
}

void Adverts::Replace(const wire::Advert* known, wire::Advert advert) {
  if (known != nullptr && advert.subject().empty() && LossesOf(advert) > LossesOf(*known)) {
    commons_.Alarm(absl::StrCat("node \"", advert.node(),
                                "\" was wiped or restored; what it had accepted since may be lost"));
  }
  Save(std::move(advert));
}

void Adverts::Save(wire::Advert advert) {
  commons_.effects.Put(records::AdvertKey(advert.node(), advert.subject()), advert);
  Remember(std::move(advert));
}

void Adverts::Remember(wire::Advert advert) {
  if (advert.subject().empty()) profiles_[advert.node()].ParseFromString(advert.content());
  wire::Advert& kept = adverts_[{advert.node(), advert.subject()}];
  bytes_ += advert.content().size() - kept.content().size();
  kept = std::move(advert);
}

}  // namespace waybill::core
