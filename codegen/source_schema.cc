#include "codegen/source_schema.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/protobuf_version.h"
#include "codegen/validation.h"

#if !WAYBILL_OLD_PROTOBUF
#include "absl/cleanup/cleanup.h"
#include "absl/log/globals.h"
#endif

namespace waybill::codegen {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;

constexpr size_t kMaxErrors = 50;

// The source tree compares paths as text, so all of them take this form.
fs::path Absolute(const std::string& path) {
  std::error_code ignored;
  return fs::absolute(path, ignored).lexically_normal();
}

bool Contains(const fs::path& folder, const fs::path& path) {
  const fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

std::string Location(ProtoText file, int line, int column) {
  return line < 0 ? std::string(file) : absl::StrCat(file, ":", line + 1, ":", column + 1);
}

}  // namespace

SourceSchema::SourceSchema() {
  database_.RecordErrorsTo(this);
  pool_.EnforceWeakDependencies(true);
}

absl::StatusOr<std::vector<const pb::FileDescriptor*>> SourceSchema::Load(const ProtoFiles& protos) {
  if (protos.paths.empty() && protos.texts.empty())
    return absl::InvalidArgumentError("no .proto file was given");
  // The parser logs a missing `syntax` line itself, and not through the error collector.
#if WAYBILL_OLD_PROTOBUF
  const pb::LogSilencer silencer;
#else
  const absl::Cleanup restore = [level = absl::MinLogLevel()] { absl::SetMinLogLevel(level); };
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kError);
#endif
  AddImportDirs(protos);
  sources_.SetTexts(protos.texts);
  std::vector<std::string> names;
  for (const std::string& path : protos.paths) {
    const absl::StatusOr<std::string> name = NameOf(path);
    if (!name.ok()) return name.status();
    names.push_back(*name);
  }
  for (const auto& [name, text] : protos.texts) {
    if (absl::Status valid = CheckFileName(name); !valid.ok()) return valid;
    names.push_back(name);
  }
  std::vector<const pb::FileDescriptor*> files;
  for (const std::string& name : names) {
    const pb::FileDescriptor* file = pool_.FindFileByName(name);
    if (file == nullptr) return absl::InvalidArgumentError(absl::StrJoin(errors_, "\n"));
    if (std::ranges::find(files, file) == files.end()) files.push_back(file);
  }
  return files;
}

void SourceSchema::AddImportDirs(const ProtoFiles& protos) {
  std::vector<fs::path> dirs;
  for (const std::string& dir : protos.import_dirs) {
    std::error_code ignored;
    if (!fs::is_directory(dir, ignored)) WAYBILL_RECORD_WARNING(dir, -1, 0, "no such import folder");
    dirs.push_back(Absolute(dir));
  }
  // Sorted, so that outer folders come first and no file's name depends on the order of the paths.
  std::set<fs::path> own_folders;
  for (const std::string& path : protos.paths) own_folders.insert(Absolute(path).parent_path());
  for (const fs::path& folder : own_folders) {
    if (std::ranges::none_of(dirs, [&](const fs::path& dir) { return Contains(dir, folder); })) {
      dirs.push_back(folder);
    }
  }
  for (const fs::path& dir : dirs) tree_.MapPath("", dir.string());
}

absl::StatusOr<std::string> SourceSchema::NameOf(const std::string& path) {
  std::string name;
  std::string other;
  switch (tree_.DiskFileToVirtualFile(Absolute(path).string(), &name, &other)) {
    case pb::compiler::DiskSourceTree::SUCCESS:
      return name;
    case pb::compiler::DiskSourceTree::SHADOWED:
      return absl::InvalidArgumentError(absl::StrCat(path, " and ", other, " would both be known as ", name,
                                                     "; give one import folder that holds both"));
    default:
      return absl::NotFoundError(absl::StrCat(path, ": not a file that can be read"));
  }
}

void SourceSchema::WAYBILL_RECORD_ERROR(ProtoText file, int line, int column, ProtoText message) {
  if (errors_.size() < kMaxErrors)
    errors_.push_back(absl::StrCat(Location(file, line, column), ": ", message));
}

void SourceSchema::WAYBILL_RECORD_WARNING(ProtoText file, int line, int column, ProtoText message) {
  warnings_.push_back(absl::StrCat(Location(file, line, column), ": warning: ", message));
}

}  // namespace waybill::codegen
