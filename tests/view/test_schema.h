#pragma once

#include <memory>
#include <string>

#include "codegen/generate.h"
#include "view/schema.h"

namespace waybill::view {

// The types of proto2.proto and proto3.proto.
inline Schema& TestSchema() {
  static const std::unique_ptr<Schema> schema = [] {
    const auto parsed = codegen::ParseProtoFiles(
        {{WAYBILL_VIEW_TEST_DIR "/proto2.proto", WAYBILL_VIEW_TEST_DIR "/proto3.proto"}});
    return Schema::Decode(parsed.value().descriptor_set).value();
  }();
  return *schema;
}

inline std::string Repeat(const std::string& text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

}  // namespace waybill::view
