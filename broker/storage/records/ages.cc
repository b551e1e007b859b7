#include "broker/storage/records/ages.h"

#include <algorithm>

#include "google/protobuf/io/coded_stream.h"

namespace waybill::records {
namespace {

using google::protobuf::io::CodedInputStream;
using google::protobuf::io::CodedOutputStream;

constexpr size_t kMaxSpans = 64;

// Unsigned, since a neighbour's clock may have said anything.
uint64_t Distance(int64_t from, int64_t to) {
  return static_cast<uint64_t>(to) - static_cast<uint64_t>(from);
}
int64_t After(int64_t from, uint64_t distance) {
  return static_cast<int64_t>(static_cast<uint64_t>(from) + distance);
}

void AppendVarint(std::string& bytes, uint64_t number) {
  const size_t start = bytes.size();
  bytes.resize(start + CodedOutputStream::VarintSize64(number));
  CodedOutputStream::WriteVarint64ToArray(number, reinterpret_cast<uint8_t*>(&bytes[start]));
}

}  // namespace

// Three varints for each span: its distance from the one before, its length and its count.
std::string Ages::Encode() const {
  std::string bytes;
  int64_t previous = 0;
  for (const Span& span : spans_) {
    AppendVarint(bytes, Distance(previous, span.first));
    AppendVarint(bytes, Distance(span.first, span.last));
    AppendVarint(bytes, span.count);
    previous = span.last;
  }
  return bytes;
}

std::optional<Ages> Ages::Decode(std::string_view bytes) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size()));
  Ages ages;
  for (int64_t previous = 0; input.CurrentPosition() < std::ssize(bytes);
       previous = ages.spans_.back().last) {
    uint64_t gap = 0;
    uint64_t length = 0;
    uint64_t count = 0;
    if (!input.ReadVarint64(&gap) || !input.ReadVarint64(&length) || !input.ReadVarint64(&count) ||
        count == 0)
      return std::nullopt;
    ages.spans_.push_back({After(previous, gap), After(previous, gap + length), count});
  }
  return ages;
}

std::vector<Ages::Span>::iterator Ages::Reaching(int64_t time) {
  return std::ranges::lower_bound(spans_, time, {}, &Span::last);
}

void Ages::Add(int64_t time) {
  const auto span = Reaching(time);
  if (span != spans_.end() && span->first <= time) {
    ++span->count;
    return;
  }
  spans_.insert(span, {.first = time, .last = time, .count = 1});
  if (spans_.size() > kMaxSpans) JoinClosest();
}

void Ages::Remove(int64_t time) {
  const auto span = Reaching(time);
  if (span != spans_.end() && span->first <= time && --span->count == 0) spans_.erase(span);
}

void Ages::JoinClosest() {
  const auto joined_length = [](auto span) { return Distance(span->first, (span + 1)->last); };
  auto closest = spans_.begin();
  for (auto span = closest; span + 1 != spans_.end(); ++span) {
    if (joined_length(span) < joined_length(closest)) closest = span;
  }
  closest->last = (closest + 1)->last;
  closest->count += (closest + 1)->count;
  spans_.erase(closest + 1);
}

}  // namespace waybill::records
