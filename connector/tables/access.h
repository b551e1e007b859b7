#pragma once

#include <cstdint>

#include "sql/database.h"

namespace waybill::connector {

// The database that holds the tables.
struct DatabaseAccess {
  sql::Database database;
  // The largest message that is written to a table. As Base64 it fits MariaDB's default packet.
  uint64_t max_message_bytes = uint64_t{8} << 20;
};

}  // namespace waybill::connector
