#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "broker/core/commons.h"

namespace waybill::core {

// The newest thing that each node has said about itself, this one too. They outlast a restart.
class Adverts {
 public:
  // A node and a subject.
  using Name = std::pair<std::string, std::string>;

  Adverts(Commons& commons, const std::vector<wire::Advert>& saved);

  static bool IsNewer(const wire::Advert& a, const wire::Advert& b) {
    return std::pair(a.version(), a.tag()) > std::pair(b.version(), b.tag());
  }

  const std::map<Name, wire::Advert>& all() const { return adverts_; }
  const wire::Advert* Find(const Name& name) const;
  const std::map<std::string, wire::Profile>& profiles() const { return profiles_; }

  // Says something about this node. Returns whether it is news.
  bool Publish(const std::string& subject, std::string content);
  // Takes what a neighbour has passed on. Returns whether that changed what is known.
  absl::StatusOr<bool> Learn(wire::Advert&& advert);
  // If a neighbour has an advert of this node's that the node has lost, makes a newer one and returns true.
  // It needs no content.
  bool Outbid(const wire::Advert& heard);
  // The advert is on its way to a neighbour.
  void OnTold(const Name& name);

 private:
  void Replace(const wire::Advert* known, wire::Advert advert);
  void Remember(wire::Advert advert);
  void Save(wire::Advert advert);

  Commons& commons_;
  // The subjects of this node's adverts that no neighbour can have.
  std::set<std::string> untold_;
  std::map<Name, wire::Advert> adverts_;
  std::map<std::string, wire::Profile> profiles_;
  size_t bytes_ = 0;
};

}  // namespace waybill::core
