#pragma once

#include <string>

#include "tests/bench/peers/run.h"

namespace waybill::peers {

inline constexpr int kHttpConnections = 64;

// Has h2load post a waybill.bench.Load as JSON over HTTP/1.1, one request at a time on each connection.
// Returns the figures as `waybill bench` prints them. Throws unless each answer has the status 200.
std::string PostMany(const std::string& url, const Words& headers, int calls);

}  // namespace waybill::peers
