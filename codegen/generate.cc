#include "codegen/generate.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "codegen/encoded_schema.h"
#include "codegen/generator.h"
#include "codegen/pending_files.h"
#include "codegen/source_schema.h"
#include "google/protobuf/compiler/cpp/generator.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;

using Files = std::vector<const pb::FileDescriptor*>;

absl::StatusOr<Generated> Generate(const Files& files, const Output& output,
                                   std::vector<std::string> warnings) {
  const Generator services([&](const std::string& warning) { warnings.push_back(warning); });
  const pb::compiler::cpp::CppGenerator messages;
  PendingFiles pending;
  for (const pb::FileDescriptor* file : files) {
    std::string error;
    if (!messages.Generate(file, "", &pending, &error) ||
        !services.Generate(file, output.mocks ? "mocks" : "", &pending, &error)) {
      return absl::InvalidArgumentError(absl::StrCat(file->name(), ": ", error));
    }
  }
  absl::StatusOr<std::vector<std::string>> written = pending.WriteTo(output.directory);
  if (!written.ok()) return written.status();
  return Generated{.files = *std::move(written), .warnings = std::move(warnings)};
}

}  // namespace

absl::StatusOr<Generated> GenerateFromFiles(const ProtoFiles& protos, const Output& output) {
  SourceSchema schema;
  const absl::StatusOr<Files> files = schema.Load(protos);
  if (!files.ok()) return files.status();
  return Generate(*files, output, schema.warnings());
}

absl::StatusOr<Generated> GenerateFromSchema(std::string_view descriptor_set, const Output& output) {
  pb::DescriptorPool pool;
  const absl::StatusOr<Files> files = DecodeSchema(descriptor_set, pool);
  if (!files.ok()) return files.status();
  if (files->empty())
    return absl::NotFoundError("the schema has no file beyond those in Waybill's libraries");
  return Generate(*files, output, {});
}

absl::StatusOr<ParsedSchema> ParseProtoFiles(const ProtoFiles& protos) {
  SourceSchema schema;
  const absl::StatusOr<Files> files = schema.Load(protos);
  if (!files.ok()) return files.status();
  return ParsedSchema{.descriptor_set = EncodeSchema(*files), .warnings = schema.warnings()};
}

}  // namespace waybill::codegen
