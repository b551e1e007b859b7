#pragma once

#include <string>
#include <vector>

#include "broker/storage/store/store.h"
#include "waybill/message.pb.h"

namespace waybill::simulation {

std::vector<wire::Message> MessagesUnder(const store::Reader& disk, const std::string& prefix);

bool HasBlockedKey(const store::Reader& disk);

// What is wrong with the disk of a node that has come to rest: records that nothing needs any more, and
// counters that disagree with the records. With `all_lapsed`, nothing that is kept for a time may be left
// either.
std::vector<std::string> CheckDiskAtRest(const store::Reader& disk, bool all_lapsed);

}  // namespace waybill::simulation
