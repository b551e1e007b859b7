#include "broker/config/read_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "broker/config/secret.h"
#include "tests/support/scratch_folder.h"

namespace waybill::config {
namespace {

class ReadFileTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(mkfifo(pipe_.c_str(), 0600), 0); }

  const test_support::ScratchFolder folder_;
  const std::string pipe_ = folder_.PathOf("pipe");
};

TEST_F(ReadFileTest, ReadsAPipeThatEnds) {
  const std::jthread writer([&] { std::ofstream(pipe_) << "text"; });
  EXPECT_EQ(ReadFileUpTo(pipe_, 100).value(), "text");
}

TEST_F(ReadFileTest, GivesUpOnAPipeWithoutAWriter) {
  EXPECT_TRUE(absl::IsDeadlineExceeded(ReadFileUpTo(pipe_, 100, std::chrono::milliseconds(10)).status()));
}

TEST_F(ReadFileTest, GivesUpOnAPipeThatStaysOpen) {
  std::fstream writer(pipe_);
  writer << "text" << std::flush;
  EXPECT_TRUE(absl::IsDeadlineExceeded(ReadFileUpTo(pipe_, 100, std::chrono::milliseconds(10)).status()));
}

TEST_F(ReadFileTest, ASecretHasALimit) {
  EXPECT_EQ(SecretFromFile(folder_.Write("fits", std::string(4096, 's'))).value().size(), 4096U);
  for (const std::string& path : {folder_.Write("long", std::string(4097, 's')), std::string("/dev/zero")})
    EXPECT_THAT(SecretFromFile(path).status().ToString(), testing::HasSubstr("at most 4096 bytes"));
}

}  // namespace
}  // namespace waybill::config
