#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/core/common/alarms.h"
#include "broker/core/common/random.h"
#include "broker/core/effects.h"
#include "broker/core/settings.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// The newest adverts of every node, including this one. They are stored, and so outlast a restart.
class Adverts {
 public:
  struct Deps {
    const Settings& settings;
    Effects& effects;
    Random& random;
    Alarms& alarms;
  };

  // A node and a subject.
  using Name = std::pair<std::string, std::string>;

  Adverts(const Deps& deps, const std::vector<wire::Advert>& saved);

  static bool IsNewer(const wire::Advert& a, const wire::Advert& b) {
    return std::pair(a.version(), a.tag()) > std::pair(b.version(), b.tag());
  }

  const std::map<Name, wire::Advert>& all() const { return adverts_; }
  const wire::Advert* Find(const Name& name) const;
  const std::map<std::string, wire::Profile>& profiles() const { return profiles_; }

  // Null if the node has not said that it has the application.
  const wire::Profile::Application* FindApplication(const std::string& node,
                                                    const std::string& application) const;
  bool has_full_queues() const { return !with_full_queues_.empty(); }
  bool IsQueueFull(const std::string& node, const std::string& queue) const;

  // Sets one of this node's own adverts. Returns whether it has changed.
  bool Publish(const std::string& subject, std::string content);
  // Takes what a neighbour has passed on. Returns whether that changed what is known.
  absl::StatusOr<bool> Learn(wire::Advert&& advert);
  // If a neighbour has an advert of this node's that the node has lost, makes a newer one and returns true.
  // It needs no content.
  bool Supersede(const wire::Advert& heard);
  // Makes this node's profile say that it has lost part of its store, which raises an alarm on every node.
  void ReportLoss();
  // The advert is about to be sent to a neighbour.
  void OnSent(const Name& name);

 private:
  void ReplaceOwn(const wire::Advert& own, uint64_t losses);
  void Replace(const wire::Advert* known, wire::Advert advert);
  void Remember(wire::Advert advert);
  void Save(wire::Advert advert);

  const Deps deps_;
  std::map<Name, wire::Advert> adverts_;
  std::map<std::string, wire::Profile> profiles_;
  std::set<std::string> with_full_queues_;
  size_t bytes_ = 0;
};

}  // namespace waybill::core
