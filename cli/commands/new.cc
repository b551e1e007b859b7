#include <filesystem>
#include <fstream>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/starter_project.h"
#include "cli/values.h"
#include "rpc/wire/names.h"
#include "view/text.h"

namespace waybill::cli::new_command {
namespace {

namespace fs = std::filesystem;

// The last part names the project and its application. A valid name needs no escaping in CMake, C++ or a
// shell.
absl::StatusOr<fs::path> ReadFolder(std::string_view text) {
  fs::path folder(text);
  if (!folder.has_filename()) folder = folder.parent_path();
  if (absl::Status valid = wire::CheckName("project", folder.filename().string()); !valid.ok()) return valid;
  return folder;
}

constexpr Option<fs::path> kFolder{"NAME", ReadFolder,
                                   "The new folder, whose name is also the application's"};

absl::Status MakeEmptyFolder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  const bool empty = !error && fs::is_empty(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot create " + folder.string());
  return empty ? absl::OkStatus() : absl::AlreadyExistsError(folder.string() + " exists and is not empty");
}

absl::Status Run(const Arguments& arguments) {
  const fs::path folder = arguments.Get(kFolder);
  if (absl::Status made = MakeEmptyFolder(folder); !made.ok()) return made;
  for (const StarterFile& file : kStarterProject) {
    const std::string path = folder / file.name;
    std::ofstream stream(path);
    stream << absl::StrReplaceAll(wire::Absl(file.text), {{"@NAME@", folder.filename().string()}});
    if (!stream.flush()) return absl::ErrnoToStatus(errno, "cannot write " + path);
    Print(view::Printable(path));
  }
  Note(absl::StrCat((folder / "README.md").string(), " says how to build and run it"));
  return absl::OkStatus();
}

}  // namespace

Command Definition() {
  return {.name = "new",
          .summary = "Create a small CMake project with a service and a caller",
          .examples = {"waybill new Hello && cmake -S Hello -B Hello/build && cmake --build Hello/build"},
          .parameters = {Required(kFolder)},
          .run = Run};
}

}  // namespace waybill::cli::new_command
