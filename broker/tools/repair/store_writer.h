#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "broker/storage/store/store.h"
#include "google/protobuf/message_lite.h"

namespace waybill::repair {

// Gathers records into commits of a bounded size. After an error it writes nothing more.
class StoreWriter {
 public:
  explicit StoreWriter(store::Store& store) : store_(store) {}

  bool ok() const { return status_.ok(); }

  void Put(std::string_view key, std::string_view value);
  void Put(std::string_view key, const google::protobuf::MessageLite& value) {
    Put(key, value.SerializeAsString());
  }
  // Commits what has gathered. Returns the first error so far.
  absl::Status Commit();

 private:
  store::Store& store_;
  store::Batch batch_;
  size_t bytes_ = 0;
  absl::Status status_;
};

}  // namespace waybill::repair
