#pragma once

#include <string>

#include "broker/tools/backup/archive.h"
#include "view/json.h"
#include "view/text.h"

namespace waybill::backup {

// "node hub as of 2030-01-31T09:00:00.000Z: 12 records, 1.5 MiB".
inline std::string SummaryText(const Summary& summary) {
  return "node " + view::Printable(summary.node) + " as of " + view::TimeText(summary.taken_at_ms) + ": " +
         view::Counted(summary.records, "record") + ", " + view::SizeText(summary.bytes);
}

inline std::string SummaryJson(const Summary& summary) {
  view::JsonObject json;
  json.Text("node", summary.node).Time("taken_at", summary.taken_at_ms);
  return json.Number("records", summary.records).Number("bytes", summary.bytes).ToString();
}

}  // namespace waybill::backup
