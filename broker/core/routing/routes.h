#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "broker/core/common/random.h"
#include "broker/core/settings.h"
#include "broker/core/topology/topology_config.h"
#include "waybill/admin.pb.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// An address with its node filled in.
struct Destination {
  std::string ToString() const { return application + "@" + node; }

  std::string application;
  std::string node;
  // The application is partitioned, and the message follows its key. `node` is only where it is likely to go.
  bool by_key = false;
};

// The rules that turn the address a sender wrote into the destinations where its message goes.
class Routes {
 public:
  struct Deps {
    const Settings& settings;
    Random& random;
  };

  struct Route {
    admin::RouteSettings settings;
    // For smooth weighted round-robin: the target with the most gets the next message.
    std::vector<int64_t> credit;
  };

  // How fit a destination is to get a message now. Balancing uses only the fittest.
  enum class Health : uint8_t { kRefusing, kUnreachable, kNoInstance, kServing };
  using Probe = absl::FunctionRef<Health(const Destination&)>;

  Routes(const Deps& deps, const TopologyConfig& config) : deps_(deps), config_(config) { Rebuild(); }

  // Follows a change of the configuration or the settings.
  void Rebuild();

  // A bare name means its application's only home, if the file gives it one, and otherwise this node.
  Destination Resolve(std::string_view address) const;
  const std::vector<Route>& all() const { return routes_; }
  // The first route that matches, or null.
  Route* Match(const wire::Message& message, const Destination& to);
  std::vector<Destination> Targets(const Route& route, const Destination& to) const;

  // The indexes of the targets that the message may go to: all of them, its key's, or the fittest.
  static std::vector<size_t> Eligible(const Route& route, const wire::Message& message,
                                      const std::vector<Destination>& targets, Probe probe);
  size_t Choose(Route& route, const std::vector<size_t>& eligible);

  static uint32_t WeightOf(const Route& route, size_t target) {
    return std::max<uint32_t>(1, route.settings.to(static_cast<int>(target)).weight());
  }

 private:
  bool FilterMatches(const admin::RouteSettings::Filter& filter, const wire::Message& message,
                     const Destination& to) const;

  // The routes that a value of one field can match, in order.
  using Index = std::map<std::string, std::vector<size_t>, std::less<>>;

  std::vector<size_t>& IndexFor(const admin::RouteSettings::Filter& filter);

  const Deps deps_;
  const TopologyConfig& config_;
  std::vector<Route> routes_;
  // Each filter is in one of these, so that a message is compared with few routes however many there are.
  Index by_application_;
  Index by_source_;
  Index by_service_;
  Index by_node_;
  Index by_source_node_;
  std::vector<size_t> unindexed_;
  std::map<std::string, std::string, std::less<>> home_nodes_;
};

}  // namespace waybill::core
