#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "broker/core/commons.h"
#include "broker/core/network/plan.h"

namespace waybill::core {

// An address with its node filled in.
struct Place {
  std::string ToString() const { return application + "@" + node; }

  std::string application;
  std::string node;
};

// The rules that turn the address a sender wrote into the places where its message goes.
class Routes {
 public:
  struct Route {
    admin::RouteSettings settings;
    // For taking turns by weight without runs: how far each target is owed a message.
    std::vector<int64_t> owed;
  };

  // How fit a place is to get a message now. Balancing uses only the fittest.
  enum class Health : uint8_t { kRefusing, kUnreachable, kNoInstance, kServing };
  using Probe = absl::FunctionRef<Health(const Place&)>;

  Routes(Commons& commons, const Plan& plan) : commons_(commons), plan_(plan) { Rebuild(); }

  // Follows a change of the plan or the settings.
  void Rebuild();

  // A bare name means its application's only home, if the file gives it one, and otherwise this node.
  Place Resolve(std::string_view address) const;
  // The first route that matches, or null.
  Route* Match(const wire::Message& message, const Place& to);
  std::vector<Place> Targets(const Route& route, const Place& to) const;

  // The indexes of the targets that the message may go to: all of them, its key's, or the fittest.
  static std::vector<size_t> Eligible(const Route& route, const wire::Message& message,
                                      const std::vector<Place>& targets, Probe probe);
  size_t Choose(Route& route, const std::vector<size_t>& eligible);

  static uint32_t WeightOf(const Route& route, size_t target) {
    return std::max<uint32_t>(1, route.settings.to(static_cast<int>(target)).weight());
  }

 private:
  bool Holds(const admin::RouteSettings::Filter& filter, const wire::Message& message, const Place& to) const;

  Commons& commons_;
  const Plan& plan_;
  std::vector<Route> routes_;
  std::map<std::string, std::string, std::less<>> homes_;
};

}  // namespace waybill::core
