#include "codegen/generator.h"

#include <memory>

#include "codegen/describe.h"
#include "codegen/render.h"
#include "codegen/validation.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;

constexpr char kMocks[] = "mocks";

absl::StatusOr<model::File> CheckAndDescribe(const pb::FileDescriptor& file, const std::string& parameter) {
  if (!parameter.empty() && parameter != kMocks) {
    return absl::InvalidArgumentError("unknown parameter \"" + parameter + "\"; the only one is \"mocks\"");
  }
  absl::Status status = CheckFile(file);
  status.Update(CheckCollisions(file, parameter == kMocks));
  if (!status.ok()) return status;
  return Describe(file);
}

// Takes ownership of the stream, as a GeneratorContext expects.
void Write(pb::io::ZeroCopyOutputStream* opened, const std::string& text) {
  const std::unique_ptr<pb::io::ZeroCopyOutputStream> stream(opened);
  pb::io::CodedOutputStream(stream.get()).WriteString(text);
}

}  // namespace

bool Generator::Generate(const pb::FileDescriptor* file, const std::string& parameter,
                         pb::compiler::GeneratorContext* context, std::string* error) const {
  const absl::StatusOr<model::File> model = CheckAndDescribe(*file, parameter);
  if (!model.ok()) {
    *error = std::string(model.status().message());
    return false;
  }
  for (const std::string& warning : model->warnings) warn_(warning);
  Write(context->Open(model->stem + ".waybill.h"), RenderHeader(*model));
  Write(context->Open(model->stem + ".waybill.cc"), RenderSource(*model));
  if (parameter == kMocks) Write(context->Open(model->stem + ".waybill_mock.h"), RenderMocks(*model));
  if (!model->inner_std.empty()) {
    Write(context->OpenForInsert(model->stem + ".pb.h", "includes"), RenderStdUsingDirective(*model));
  }
  return true;
}

}  // namespace waybill::codegen
