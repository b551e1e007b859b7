#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "broker/storage/store/store.h"

namespace waybill::store {

using Contents = std::map<std::string, std::string>;

inline Contents ReadAll(const Reader& reader, std::string_view begin = "",
                        std::string_view end = "\xff\xff\xff") {
  Contents contents;
  const absl::Status scanned = reader.Scan(begin, end, [&](std::string_view key, std::string_view value) {
    EXPECT_TRUE(contents.empty() || contents.rbegin()->first < key) << "out of order: " << key;
    contents.emplace(key, value);
    return true;
  });
  EXPECT_EQ(scanned, absl::OkStatus());
  return contents;
}

// A test with a store and a new folder, which goes when the test does.
class StoreFixture : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "waybill-store-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
  }

  void TearDown() override {
    store_.reset();
    std::filesystem::remove_all(folder_);
  }

  void Commit(const Batch& batch) { ASSERT_EQ(store_->Commit(batch), absl::OkStatus()); }

  Contents Read(std::string_view begin = "", std::string_view end = "\xff\xff\xff") {
    return ReadAll(*store_, begin, end);
  }

  std::filesystem::path folder_;
  std::unique_ptr<Store> store_;
};

}  // namespace waybill::store
