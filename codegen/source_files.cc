#include "codegen/source_files.h"

#include <memory>

#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;

// Stops soon after the size limit, since the file may have no end.
std::string ReadUpToLimit(pb::io::ZeroCopyInputStream& file) {
  std::string text;
  const void* data = nullptr;
  for (int size = 0; text.size() <= kMaxProtoFileBytes && file.Next(&data, &size);)
    text.append(static_cast<const char*>(data), size);
  return text;
}

// The parser reports syntax errors later.
class UnreportedErrors final : public pb::io::ErrorCollector {
  void WAYBILL_RECORD_ERROR(int /*line*/, pb::io::ColumnNumber /*column*/, ProtoText /*message*/) override {}
};

// A parser that is older than editions would only say "Expected top-level statement".
absl::Status CheckSyntaxIsKnown(const std::string& text) {
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  UnreportedErrors errors;
  pb::io::Tokenizer tokens(&stream, &errors);
  if (!WAYBILL_OLD_PROTOBUF || !tokens.Next() || tokens.current().text != "edition") return absl::OkStatus();
  return absl::InvalidArgumentError(
      "the file uses editions, and this build of Waybill has Protocol Buffers 3.21, which cannot read those; "
      "write syntax = \"proto3\", or build Waybill with Protocol Buffers 27 or newer");
}

}  // namespace

pb::io::ZeroCopyInputStream* SourceFiles::Open(ProtoText name) {
  const auto given = given_.find(std::string(name));
  const std::unique_ptr<pb::io::ZeroCopyInputStream> file(given == given_.end() ? tree_.Open(name) : nullptr);
  if (file == nullptr && given == given_.end()) {
    error_ = tree_.GetLastErrorMessage();
    return nullptr;
  }
  std::string read = file == nullptr ? given->second : ReadUpToLimit(*file);
  absl::Status within = limits_.AddSource(read);
  if (within.ok()) within = CheckSyntaxIsKnown(read);
  if (!within.ok()) {
    error_ = std::string(within.message());
    return nullptr;
  }
  const std::string& text = texts_.emplace_back(std::move(read));
  return new pb::io::ArrayInputStream(text.data(), static_cast<int>(text.size()));
}

}  // namespace waybill::codegen
