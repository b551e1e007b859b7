#include "codegen/pending_files.h"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace waybill::codegen {
namespace {

absl::Status WriteFile(const std::filesystem::path& path, const std::string& text) {
  std::error_code error;
  if (path.has_parent_path()) std::filesystem::create_directories(path.parent_path(), error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + path.parent_path().string());
  std::ofstream file(path, std::ios::binary);
  file << text;
  file.close();
  return file ? absl::OkStatus() : absl::ErrnoToStatus(errno, "cannot write " + path.string());
}

}  // namespace

PendingFiles::Stream* PendingFiles::Open(const std::string& name) {
  const auto [file, added] = files_.try_emplace(name);
  if (!added) status_.Update(absl::InvalidArgumentError("two files would both be generated as " + name));
  return new google::protobuf::io::StringOutputStream(&file->second.text);
}

PendingFiles::Stream* PendingFiles::OpenForInsert(const std::string& name,
                                                  const std::string& insertion_point) {
  return new google::protobuf::io::StringOutputStream(&files_[name].insertions[insertion_point]);
}

std::string PendingFiles::File::Assemble() const {
  std::map<std::string, std::string> replacements;
  for (const auto& [point, lines] : insertions) {
    const std::string mark = "// @@protoc_insertion_point(" + point + ")";
    replacements["\n" + mark] = absl::StrCat("\n", lines, mark);
  }
  return absl::StrReplaceAll(text, replacements);
}

absl::StatusOr<std::vector<std::string>> PendingFiles::WriteTo(const std::string& directory) const {
  if (!status_.ok()) return status_;
  std::vector<std::string> paths;
  for (const auto& [name, file] : files_) {
    const std::filesystem::path path = std::filesystem::path(directory) / name;
    if (absl::Status written = WriteFile(path, file.Assemble()); !written.ok()) return written;
    paths.push_back(path.string());
  }
  return paths;
}

}  // namespace waybill::codegen
