// Addresses, ids, topics, durations, sizes and times. What is accepted must read back the same.
#include "rpc/wire/names.h"

#include "rpc/wire/topics.h"
#include "rpc/wire/units.h"
#include "tests/fuzz/target.h"
#include "waybill/address.h"
#include "waybill/message_id.h"

namespace waybill::fuzz {
namespace {

void Read(std::string_view text) {
  if (const Address address(text); address.Check().ok()) {
    const std::string node = address.node().empty() ? "" : "@" + std::string(address.node());
    Require(std::string(address.application()) + node == text, "an address's parts do not make it up");
    Require(wire::AddressMatches(text, address.application(), address.node()),
            "an address does not match itself");
  }
  if (const absl::StatusOr<MessageId> id = MessageId::Parse(text); id.ok())
    Require(MessageId::Parse(id->ToString()) == id, "an id does not read back");
  if (wire::CheckTopic(text).ok()) Require(wire::TopicMatches(text, text), "a topic does not match itself");
  if (wire::CheckTopicPattern(text).ok())
    Require(wire::TopicPatternCovers("#", text), "# does not cover a pattern");
  if (const absl::StatusOr<absl::Duration> span = wire::ParseDuration(text); span.ok())
    Require(*span >= absl::ZeroDuration() && *span <= absl::Hours(24 * 366 * 100),
            "a duration is out of range");
  if (const absl::StatusOr<uint64_t> size = wire::ParseSize(text); size.ok())
    Require(wire::ParseSize(std::to_string(*size)) == size, "a size does not read back");
  if (const absl::StatusOr<absl::Time> time = wire::ParseTime(text, absl::UTCTimeZone()); time.ok())
    Require(*time > absl::InfinitePast() && *time < absl::InfiniteFuture(), "a time is out of range");
  for (const char letter : wire::Quoted(text))
    Require(letter >= ' ' && letter <= '~', "a quote is not plain ASCII");
}

}  // namespace
}  // namespace waybill::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  waybill::fuzz::Read(waybill::fuzz::TextOf(data, size));
  return 0;
}
