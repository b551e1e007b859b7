// Moves each line that is sent to Logs by its first word, until SIGTERM or SIGINT.
//
//   log_router &
//   waybill send Logs 'ERROR the disk is full'
//   waybill receive Pager --count 1
#include <vector>

#include "waybill/transactional_router.h"

namespace {

std::vector<waybill::Address> ByLevel(const waybill::RoutedMessage& line) {
  if (line.payload.starts_with("ERROR ")) return {"Archive", "Pager"};
  if (line.payload.starts_with("INFO ")) return {"Archive"};
  return {};  // It becomes a dead letter, and the lines behind it go on.
}

}  // namespace

int main(int argc, char** argv) { return waybill::TransactionalRouter("Logs", ByLevel).Run(argc, argv); }
