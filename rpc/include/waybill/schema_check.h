#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "waybill/address.h"
#include "waybill/admin.h"

namespace google::protobuf {
class FileDescriptor;
}  // namespace google::protobuf

namespace waybill {

// Whether a new schema of an application would misread what the network stores for it.
struct SchemaReport {
  // Only if nothing speaks against it, and every node has answered.
  bool compatible() const { return reasons.empty() && unreachable.empty(); }

  // A sentence for each incompatible change, with what it affects and where.
  std::vector<std::string> reasons{};
  // Changes that affect nothing stored or running, and what could not be checked.
  std::vector<std::string> notes{};
  std::vector<Journey::Unreachable> unreachable{};
};

// The schema of an application that hosts every service of these files.
wire::Schema SchemaOfFiles(const std::vector<const google::protobuf::FileDescriptor*>& files);

// Asks every node, and changes nothing. With a node in `application`, it leaves out the messages and states
// of the application's other nodes. NOT_FOUND if no node has the application. With accounts, it takes a
// reader.
absl::StatusOr<SchemaReport> CheckSchema(const Admin& admin, const Address& application,
                                         const wire::Schema& schema);

}  // namespace waybill
