#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "google/protobuf/message.h"

namespace waybill::fuzz {

// Reads a fuzzer's input as a row of decisions. Once that is used up, each decision is zero.
class Dice {
 public:
  explicit Dice(std::string_view input) : input_(input) {}

  bool is_used_up() const { return input_.empty(); }
  size_t Below(size_t limit);
  // Mostly small, and otherwise at an edge.
  uint64_t Number();
  // Mostly a name that means something to the rig's node, so that frames get past the first checks.
  std::string Text();
  // Sets a few fields, in nested messages too.
  void Fill(google::protobuf::Message& message, int depth = 0);

 private:
  void Set(google::protobuf::Message& message, const google::protobuf::FieldDescriptor& field, int depth);

  std::string_view input_;
};

}  // namespace waybill::fuzz
