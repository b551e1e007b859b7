// Stands in for libFuzzer: runs each file of a folder, and the same few changes of it every time.
#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>
#include <vector>

#include "tests/fuzz/target.h"

int main(int argc, char** argv) {
  constexpr int kChanges = 50;
  waybill::fuzz::Require(argc == 2 && !std::filesystem::is_empty(argv[1]), "name a folder of inputs");
  for (const auto& entry : std::filesystem::directory_iterator(argv[1])) {
    std::cerr << entry.path().string() << "\n";
    std::ifstream file(entry.path(), std::ios::binary);
    const std::vector<uint8_t> seed(std::istreambuf_iterator<char>(file), {});
    LLVMFuzzerTestOneInput(seed.data(), seed.size());
    std::mt19937 random;
    for (int i = 0; i < kChanges && !seed.empty(); ++i) {
      std::vector<uint8_t> changed = seed;
      const size_t at = random() % changed.size();
      changed[at] = static_cast<uint8_t>(random());
      LLVMFuzzerTestOneInput(changed.data(), changed.size());
    }
  }
}
