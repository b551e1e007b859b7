#include "codegen/source_files.h"

#include <memory>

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

}  // namespace

pb::io::ZeroCopyInputStream* SourceFiles::Open(ProtoText name) {
  const std::unique_ptr<pb::io::ZeroCopyInputStream> file(tree_.Open(name));
  if (file == nullptr) {
    error_ = tree_.GetLastErrorMessage();
    return nullptr;
  }
  std::string read = ReadUpToLimit(*file);
  if (const absl::Status within = limits_.AddSource(read); !within.ok()) {
    error_ = std::string(within.message());
    return nullptr;
  }
  const std::string& text = texts_.emplace_back(std::move(read));
  return new pb::io::ArrayInputStream(text.data(), static_cast<int>(text.size()));
}

}  // namespace waybill::codegen
