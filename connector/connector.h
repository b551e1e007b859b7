#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "connector/config.h"
#include "connector/exchange/service.h"
#include "connector/log.h"
#include "connector/worker.h"

namespace waybill::connector {

// Runs all that a configuration asks for, each flow on a thread of its own. It starts whether or not the
// database and the brokers are up. Destroying it waits for the batches under way; killing it loses nothing
// either.
class Connector {
 public:
  Connector(const Config& config, const Log& log);
  ~Connector();

 private:
  std::list<Worker> workers_;
  std::optional<exchange::Service> exchange_;
};

// Creates the configuration's tables that are missing, and gives their names.
absl::StatusOr<std::vector<std::string>> CreateTables(const Config& config);

}  // namespace waybill::connector
