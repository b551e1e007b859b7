#pragma once

#include <string>

#include "tests/torture/driver.h"

namespace torture {

// Backs up a node while entries stream to its application `ledger`, checks the backup, restores it into a
// scratch folder, and starts a broker there. That broker must hold the node's backlog, and the stream up to
// one instant of the backup. Gives how many calls it has checked.
size_t BackUpAndRestore(const Driver& driver, const Node& node, const std::string& ledger,
                        const std::string& page);

}  // namespace torture
