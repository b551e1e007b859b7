#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <string>
#include <utility>

namespace waybill::transport {

// The buffer takes the bytes over, without a copy.
inline grpc::ByteBuffer ToBuffer(std::string bytes) {
  auto* owned = new std::string(std::move(bytes));
  const grpc::Slice slice(
      owned->data(), owned->size(), [](void* text) { delete static_cast<std::string*>(text); }, owned);
  return {&slice, 1};
}

}  // namespace waybill::transport
