#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "broker/core/effects.h"
#include "broker/core/now.h"
#include "broker/core/queue/queue_registry.h"
#include "broker/core/schema/schema_comparison.h"
#include "broker/core/settings.h"
#include "broker/storage/records/encoded_message.h"
#include "rpc/wire/schema_findings.h"
#include "waybill/address.h"

namespace waybill::core {

// Goes through all that this node stores for an application, a bounded page at a time, and counts what a new
// schema would misread. That is its messages, also those on their way to another node, its replies, its
// states and the journals of open runs.
class SchemaScan {
 public:
  struct Deps {
    const Settings& settings;
    const Now& now;
    Effects& effects;
    const QueueRegistry& queues;
  };

  // Gets a page's findings, and the cursor of the next page, which is empty at the end.
  using OnPage = std::function<void(const wire::SchemaFindings&, const std::string& cursor)>;

  // With a node in `address`, it passes over the messages and states of other nodes.
  SchemaScan(const Deps& deps, const Address& address, std::unique_ptr<SchemaComparison> comparison);

  const SchemaComparison& comparison() const { return *comparison_; }

  // Starts with an empty cursor. Calls `then` later, unless the cursor is refused or `scan` has gone.
  static absl::Status ReadPage(const std::shared_ptr<SchemaScan>& scan, const std::string& cursor,
                               OnPage then);

 private:
  // How far it has come: first through `prefixes_`, and then through the transient messages.
  struct Position {
    uint64_t stage = 0;
    // For transient messages: the last one's position, and its queue in `key`.
    uint64_t after = 0;
    std::string key{};
  };
  struct Page;

  // What a read needs to know of the scan.
  struct Scope {
    std::vector<std::string> prefixes;
    Address address;
    std::string node;
    Now now;
  };

  static Page Read(records::MessageReader& reader, const Scope& scope, Position from);
  std::string Encode(const Position& position) const;
  std::optional<Position> Decode(const std::string& cursor) const;

  void CheckPage(Page& page, wire::SchemaFindings& findings) const;
  Position CheckTransients(const Position& from, wire::SchemaFindings& findings) const;
  void CheckMessage(const records::QueuedMessage& message, bool is_dead,
                    wire::SchemaFindings& findings) const;
  bool IsForApplication(const wire::Message& envelope) const;
  void Count(const Changes& changes, admin::SchemaFinding::Affected affected,
             wire::SchemaFindings& findings) const;

  const Deps deps_;
  const Address address_;
  const std::string application_;
  const std::string node_;
  const std::unique_ptr<SchemaComparison> comparison_;
  // The starts of the names of the queues that can hold its messages. A whole name ends with a zero byte.
  std::vector<std::string> queues_;
  std::vector<std::string> prefixes_;
};

}  // namespace waybill::core
