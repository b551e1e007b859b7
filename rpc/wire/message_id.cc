#include "waybill/message_id.h"

#include <ostream>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "rpc/wire/ids.h"
#include "rpc/wire/names.h"

namespace waybill {

absl::StatusOr<MessageId> MessageId::Parse(std::string_view text) {
  constexpr size_t kStreamDigits = 16;
  const std::vector<absl::string_view> parts =
      absl::StrSplit(absl::StripAsciiWhitespace(wire::Absl(text)), '.');
  if (parts.size() >= 3) {
    std::string node = absl::StrJoin(parts.begin(), parts.end() - 2, ".");
    const absl::string_view stream_text = parts[parts.size() - 2];
    uint64_t stream = 0;
    uint64_t number = 0;
    if (wire::CheckName("node", node).ok() && stream_text.size() == kStreamDigits &&
        absl::SimpleHexAtoi(stream_text, &stream) && absl::SimpleAtoi(parts.back(), &number) && number > 0) {
      return MessageId(std::move(node), stream, number);
    }
  }
  return absl::InvalidArgumentError(
      absl::StrCat("bad message id ", wire::Quoted(text), ": an id looks like hub.5f0e3c1a9b7d2e48.17"));
}

std::string MessageId::ToString() const {
  return empty() ? "" : absl::StrCat(node_, ".", absl::Hex(stream_, absl::kZeroPad16), ".", number_);
}

std::ostream& operator<<(std::ostream& out, const MessageId& id) { return out << id.ToString(); }

wire::Id ToWire(const MessageId& id) {
  wire::Id result;
  result.set_node(id.node());
  result.set_stream(id.stream());
  result.set_number(id.number());
  return result;
}

MessageId FromWire(const wire::Id& id) { return {id.node(), id.stream(), id.number()}; }

}  // namespace waybill
