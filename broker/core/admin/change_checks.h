#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/application/application_registry.h"
#include "broker/core/settings.h"
#include "broker/core/topology/network.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// Checks a change to an application, node or route against what this node has now.
class ChangeChecks {
 public:
  struct Deps {
    const Settings& settings;
    ApplicationRegistry& applications;
    Network& network;
  };

  explicit ChangeChecks(const Deps& deps) : deps_(deps) {}

  // Fails if the request has `if_revision`, and somebody else has added, changed or removed its subject.
  absl::Status CheckRevision(const admin::Request& request) const;
  // What looks like a mistake in the request, though it is allowed.
  std::vector<std::string> Concerns(const admin::Request& request) const;

 private:
  // These are empty for what does not exist.
  std::string ApplicationRevision(const std::string& name) const;
  std::string NodeRevision(const std::string& name) const;
  std::string RouteRevision(const std::string& name) const;

  // These are empty if nothing is amiss.
  std::string ConcernAboutNode(const std::string& node) const;
  std::string ConcernAboutAddress(const std::string& address) const;

  std::vector<std::string> Concerns(const admin::ApplicationSettings& application) const;
  std::vector<std::string> Concerns(const admin::RouteSettings& route) const;

  const Deps deps_;
};

// For Request.if_revision. `present` is empty if the thing does not exist.
absl::Status CompareRevisions(const char* noun, const std::string& name, const std::string& expected,
                              const std::string& present);

}  // namespace waybill::core
