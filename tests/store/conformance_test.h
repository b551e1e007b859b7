#pragma once

#include <functional>
#include <ostream>

#include "tests/store/store_fixture.h"

namespace waybill::store {

struct StoreKind {
  friend std::ostream& operator<<(std::ostream& stream, const StoreKind& kind) { return stream << kind.name; }

  std::string name;
  // Gives an empty store, which may use the folder.
  std::function<std::unique_ptr<Store>(const std::string& folder)> create;
};

// Each kind of store instantiates this suite.
class ConformanceTest : public StoreFixture, public testing::WithParamInterface<StoreKind> {
 protected:
  void SetUp() override {
    StoreFixture::SetUp();
    store_ = GetParam().create(folder_);
  }

  std::optional<std::string> Get(std::string_view key) { return store_->Get(key).value(); }
};

}  // namespace waybill::store
