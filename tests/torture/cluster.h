#pragma once

#include <array>
#include <deque>
#include <string>
#include <string_view>

#include "tests/servers/database_server.h"
#include "tests/torture/credentials.h"
#include "tests/torture/endpoint_server.h"
#include "tests/torture/node.h"
#include "tests/torture/restartable_process.h"

namespace torture {

// Four nodes with TLS and accounts, and all that runs beside them. Node b links the other three.
//
//   a  Audit
//   b  Router, Sagas, Flows with two instances
//   c  Ledger with two instances, Limited, Webhook
//   d  Archive, GrpcServer; its store is in PostgreSQL
//
// Spread is partitioned over a, c and d. Every node also has Unread, an application without instances.
struct Cluster {
  // They come first in `nodes`.
  static constexpr size_t kNodesOnRocksDb = 3;
  // How many handlers of Limited start in a second.
  static constexpr int kLimitedRate = 20;

  Cluster();

  const Node& node(std::string_view name) const;
  // Connects under the account's name, or throws.
  waybill::Client Connect(const std::string& account, const Node& node) const;

  const Credentials credentials;
  support::PostgresServer database;
  support::Relay database_relay{database.address()};
  EndpointServer webhook{"http"};
  EndpointServer grpc_server{"grpc"};
  std::array<Node, 4> nodes{Node("a"), Node("b"), Node("c"), Node("d")};
  std::deque<RestartableProcess> instances;
};

}  // namespace torture
