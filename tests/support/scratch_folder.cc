#include "tests/support/scratch_folder.h"

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <system_error>

namespace waybill::test_support {

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() : path_(fs::temp_directory_path() / "waybill-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ScratchFolder::PathOf(std::string_view name) const { return fs::path(path_) / name; }

std::string ScratchFolder::Write(std::string_view name, std::string_view content) const {
  const fs::path path = PathOf(name);
  fs::create_directories(path.parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << content).flush()) throw std::runtime_error("cannot write " + path.string());
  return path;
}

std::string ScratchFolder::Read(std::string_view name) const {
  std::ifstream file(PathOf(name), std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + PathOf(name));
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace waybill::test_support
