// What a node knows of the network, as JSON and as tables.
#pragma once

#include <vector>

#include "view/json.h"
#include "waybill/admin.pb.h"

namespace waybill::cli {

view::JsonObject KnownNodeJson(const admin::KnownNode& node);
// One object for each fleet that the node declares.
std::vector<view::JsonObject> FleetsJson(const admin::NodeStatus& status);
// Adds the fields links, nodes, transits and alarms.
void AddNetwork(const admin::NodeStatus& status, view::JsonObject& json);

// Prints a table of every known node, the answering one too, and of the declared fleets.
void PrintNodes(const admin::NodeStatus& status);
// Prints the links, the nodes, what waits for them, and the alarms. Nothing for a node on its own.
void PrintNetwork(const admin::NodeStatus& status);

}  // namespace waybill::cli
