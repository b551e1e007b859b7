// The keys of [broker]. To add one, give it a member in core::Settings or Config, an entry in
// broker_table.cc, and a row in docs/configuration.md.
#pragma once

#include <string>
#include <vector>

#include "broker/config/config.h"
#include "broker/config/section.h"

namespace waybill::config {

void ReadBroker(Section& table, Config& config);

std::vector<std::string> BrokerKeyNames();

// The keys that only count at a start, and whose values differ between the two configurations.
std::vector<std::string> BrokerKeysNeedingRestart(const Config& running, const Config& wanted);

}  // namespace waybill::config
