// The parameters and results of statements.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace waybill::sql {

struct Null {};

// For BYTEA, BLOB and VARBINARY columns.
struct Bytes {
  std::string_view data;
};

// The value of one `?`. Text is UTF-8 without NUL. What it views must last until the statement has run.
using Parameter = std::variant<Null, int64_t, std::string_view, Bytes>;
using Parameters = std::vector<Parameter>;

// A binary column gives its bytes and any other its text, in UTF-8; a boolean is "0" or "1". NULL is
// std::nullopt.
using Cell = std::optional<std::string>;
using Row = std::vector<Cell>;
using Rows = std::vector<Row>;

// Nothing if the cell is NULL or not a whole number.
std::optional<int64_t> IntegerOf(const Cell& cell);

}  // namespace waybill::sql
