// The same stream with gRPC's generated code, straight from the server to the caller.
#pragma once

#include <string>

#include "source.pb.h"

namespace waybill::bench {

// Prints "listening on ADDRESS", and serves until the process is killed.
void ServePlainGrpc();
void FetchWithPlainGrpc(const std::string& address, const stream_bench::Order& order);

}  // namespace waybill::bench
