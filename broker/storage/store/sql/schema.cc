#include "broker/storage/store/sql/schema.h"

#include "absl/strings/str_cat.h"

namespace waybill::store {

absl::StatusOr<std::optional<std::string>> PinSchema(sql::Connection& session) {
  if (session.dialect() != sql::Dialect::kPostgres) return std::nullopt;
  const absl::StatusOr<sql::Rows> rows = session.Query(
      "SELECT current_schema()::text, (SELECT n.nspname::text FROM pg_class c"
      " JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass('waybill_epoch'))");
  if (!rows.ok()) return rows.status();
  const sql::Cell& first = rows->at(0)[0];
  if (!first) return absl::FailedPreconditionError("the session has no schema to keep tables in");
  const std::string schema = rows->at(0)[1].value_or(*first);
  if (absl::Status set = session.Execute("SET search_path = " + session.Quote(schema)); !set.ok()) return set;
  if (schema == *first) return std::nullopt;
  return absl::StrCat("search_path starts with the schema ", *first, ", but finds a node's tables in ",
                      schema, "; to keep a separate node in ", *first,
                      ", name only that schema in search_path");
}

}  // namespace waybill::store
