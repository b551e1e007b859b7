#pragma once

#include <string>
#include <string_view>

namespace waybill::test_support {

// A new, empty folder that is removed with all it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  std::string PathOf(std::string_view name) const;

  // Creates or replaces a file, with any folders on the way, and gives its path.
  std::string Write(std::string_view name, std::string_view content) const;
  std::string Read(std::string_view name) const;

 private:
  std::string path_;
};

}  // namespace waybill::test_support
