#include "tests/fuzz/dice.h"

#include <array>

namespace waybill::fuzz {
namespace {

using Field = google::protobuf::FieldDescriptor;

constexpr int kMaxDepth = 6;
constexpr size_t kMaxFields = 7;
constexpr std::array kWords{"A",           "B",          "A@local", "A@hub", "B@far",  "local",       "hub",
                            "far",         "waybill",    "p.S/M",   "p.S",   "t.x",    "t.*",         "#",
                            "results/hub", "events/hub", "this",    "@hub",  "shop-*", "A@hub/keyed", ""};
constexpr std::array<uint64_t, 10> kEdges{1000,
                                          60'000,
                                          uint64_t{1} << 20,
                                          INT32_MAX,
                                          UINT32_MAX,
                                          uint64_t{1} << 41,
                                          INT64_MAX,
                                          uint64_t{1} << 63,
                                          UINT64_MAX - 1,
                                          UINT64_MAX};

}  // namespace

size_t Dice::Below(size_t limit) {
  if (input_.empty() || limit == 0) return 0;
  const auto byte = static_cast<uint8_t>(input_.front());
  input_.remove_prefix(1);
  return byte % limit;
}

uint64_t Dice::Number() {
  constexpr size_t kSmall = 22;
  const size_t pick = Below(kSmall + kEdges.size());
  return pick < kSmall ? pick / 2 : kEdges[pick - kSmall];
}

std::string Dice::Text() {
  const size_t pick = Below(kWords.size() + 3);
  if (pick < kWords.size()) return kWords[pick];
  if (pick == kWords.size()) return std::string(Below(256) * 16, 'x');
  // Adverts and results carry messages as bytes.
  const size_t size = Below(32);
  std::string bytes(input_.substr(0, size));
  input_.remove_prefix(bytes.size());
  return bytes;
}

void Dice::Fill(google::protobuf::Message& message, int depth) {
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (depth > kMaxDepth || type.field_count() == 0) return;
  for (size_t count = Below(kMaxFields); count > 0; --count)
    Set(message, *type.field(static_cast<int>(Below(type.field_count()))), depth);
}

void Dice::Set(google::protobuf::Message& message, const Field& field, int depth) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  const auto put = [&](auto set, auto add, auto value) {
    (access.*(field.is_repeated() ? add : set))(&message, &field, value);
  };
  using R = google::protobuf::Reflection;
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return Fill(field.is_repeated() ? *access.AddMessage(&message, &field)
                                      : *access.MutableMessage(&message, &field),
                  depth + 1);
    case Field::CPPTYPE_STRING:
      return field.is_repeated() ? access.AddString(&message, &field, Text())
                                 : access.SetString(&message, &field, Text());
    case Field::CPPTYPE_BOOL:
      return put(&R::SetBool, &R::AddBool, true);
    case Field::CPPTYPE_ENUM:
      return put(&R::SetEnumValue, &R::AddEnumValue, static_cast<int>(Number()));
    case Field::CPPTYPE_INT32:
      return put(&R::SetInt32, &R::AddInt32, static_cast<int32_t>(Number()));
    case Field::CPPTYPE_UINT32:
      return put(&R::SetUInt32, &R::AddUInt32, static_cast<uint32_t>(Number()));
    case Field::CPPTYPE_INT64:
      return put(&R::SetInt64, &R::AddInt64, static_cast<int64_t>(Number()));
    default:
      return put(&R::SetUInt64, &R::AddUInt64, Number());
  }
}

}  // namespace waybill::fuzz
