#include "broker/storage/records/keys.h"

namespace waybill::records {

void AppendNumber(std::string& bytes, uint64_t number) {
  for (int shift = 56; shift >= 0; shift -= 8) bytes.push_back(static_cast<char>(number >> shift));
}

std::string EncodeNumber(uint64_t number) {
  std::string bytes;
  AppendNumber(bytes, number);
  return bytes;
}

uint64_t NumberAt(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes.substr(0, 8)) number = (number << 8) | static_cast<unsigned char>(byte);
  return number;
}

Key&& Key::Number(uint64_t number) && {
  AppendNumber(bytes_, number);
  return std::move(*this);
}

Key&& Key::Name(std::string_view name) && {
  bytes_.append(name).push_back('\0');
  return std::move(*this);
}

Key&& Key::Bytes(std::string_view bytes) && {
  bytes_.push_back(static_cast<char>(bytes.size() >> 8));
  bytes_.push_back(static_cast<char>(bytes.size()));
  return std::move(*this).Rest(bytes);
}

Key&& Key::Rest(std::string_view rest) && {
  bytes_.append(rest);
  return std::move(*this);
}

std::string_view KeyReader::Take(size_t size) {
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(taken.size());
  return taken;
}

uint64_t KeyReader::Number() { return NumberAt(Take(8)); }

std::string_view KeyReader::Name() {
  const std::string_view name = Take(rest_.find('\0'));
  Take(1);
  return name;
}

std::string_view KeyReader::Bytes() { return Take(NumberAt(Take(2))); }

bool IsLocation(std::string_view key) {
  if (key.empty()) return false;
  const Kind kind = KindOf(key);
  const bool ends_in_one_number = kind == Kind::kSegment || kind == Kind::kParked || kind == Kind::kDead;
  const bool ends_in_two_numbers =
      kind == Kind::kRetrying || kind == Kind::kDelayed || kind == Kind::kShipped || kind == Kind::kHistory;
  KeyReader parts(key);
  if (kind != Kind::kHistory) parts.Name();
  if (kind == Kind::kShipped) parts.Name();
  if (kind == Kind::kParked) parts.Bytes();
  const size_t left = parts.Rest().size();
  return (ends_in_one_number && left == 8) || (ends_in_two_numbers && left == 16);
}

std::string WithKind(Kind kind, std::string_view key) { return Key(kind).Rest(key.substr(1)); }

std::string PrefixEnd(std::string_view prefix) {
  std::string end(prefix.substr(0, prefix.find_last_not_of('\xff') + 1));
  ++end.back();
  return end;
}

}  // namespace waybill::records
