// The bytes of a framed stream. How they are cut into reads must not change what comes of them.
#include <string>
#include <vector>

#include "rpc/transport/framed/frame_codec.h"
#include "tests/fuzz/target.h"

namespace waybill::fuzz {
namespace {

constexpr size_t kMaxFrameBytes = 4096;

struct Decoded {
  bool operator==(const Decoded&) const = default;

  std::vector<std::string> frames;
  absl::Status status;
};

Decoded Decode(std::string_view bytes, size_t bytes_per_read, bool accepted) {
  transport::FrameDecoder decoder(accepted);
  Decoded decoded;
  for (size_t at = 0; at < bytes.size() && decoded.status.ok(); at += bytes_per_read) {
    decoded.status = decoder.Add(bytes.substr(at, bytes_per_read), kMaxFrameBytes, [&](wire::Frame& frame) {
      Require(decoder.has_preface(), "a frame has come before the preface");
      Require(!frame.has_fragment(), "a fragment was passed on");
      decoded.frames.push_back(frame.SerializeAsString());
      return true;
    });
  }
  return decoded;
}

void Read(std::string_view input) {
  for (const std::string& bytes : {std::string(input), std::string(transport::kPreface).append(input)}) {
    const bool accepted = bytes.size() % 2 == 0;
    const Decoded whole = Decode(bytes, bytes.size(), accepted);
    for (const size_t bytes_per_read : {1, 3, 50})
      Require(Decode(bytes, bytes_per_read, accepted) == whole,
              "the size of the reads has changed the result");
  }
}

}  // namespace
}  // namespace waybill::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  waybill::fuzz::Read(waybill::fuzz::TextOf(data, size));
  return 0;
}
