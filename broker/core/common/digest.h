#pragma once

#include "rpc/wire/digest.h"

namespace waybill::core {

using wire::Digest;

// Result.reply_of.
inline uint32_t ReplyDigest(std::string_view application, std::string_view method) {
  return static_cast<uint32_t>(Digest({application, "/", method}));
}

}  // namespace waybill::core
