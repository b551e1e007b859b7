#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "codegen/protobuf_version.h"
#include "google/protobuf/compiler/code_generator.h"

namespace waybill::codegen {

// Writes NAME.waybill.h and NAME.waybill.cc; with the parameter "mocks", also NAME.waybill_mock.h.
class Generator final : public google::protobuf::compiler::CodeGenerator {
 public:
  using WarningSink = std::function<void(const std::string&)>;

  explicit Generator(WarningSink warn) : warn_(std::move(warn)) {}

  bool Generate(const google::protobuf::FileDescriptor* file, const std::string& parameter,
                google::protobuf::compiler::GeneratorContext* context, std::string* error) const override;

#if WAYBILL_OLD_PROTOBUF
  uint64_t GetSupportedFeatures() const override { return FEATURE_PROTO3_OPTIONAL; }
#else
  uint64_t GetSupportedFeatures() const override {
    return FEATURE_PROTO3_OPTIONAL | FEATURE_SUPPORTS_EDITIONS;
  }
  google::protobuf::Edition GetMinimumEdition() const override { return google::protobuf::EDITION_PROTO2; }
  google::protobuf::Edition GetMaximumEdition() const override { return google::protobuf::EDITION_2024; }
#endif

 private:
  WarningSink warn_;
};

}  // namespace waybill::codegen
