#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/descriptor.h"
#include "waybill/message.pb.h"

namespace waybill::core {

// The methods and message types of one schema.
class SchemaTypes {
 public:
  using Methods = std::map<std::string, const google::protobuf::MethodDescriptor*, std::less<>>;

  // The schema may be untrusted, and may leave out the libraries' files. The error is INVALID_ARGUMENT.
  static absl::StatusOr<std::unique_ptr<SchemaTypes>> Parse(const wire::Schema& schema);

  const google::protobuf::DescriptorPool& pool() const { return pool_; }
  // Those of the hosted services but for Waybill's own, by "pkg.Service/Method".
  const Methods& methods() const { return methods_; }
  // The files that are not the libraries'.
  const std::vector<const google::protobuf::FileDescriptor*>& files() const { return files_; }

  // The type of a method's request, or of a typed event. Null if it is unknown.
  const google::protobuf::Descriptor* RequestOf(const std::string& method) const;

 private:
  SchemaTypes() = default;

  absl::Status Build(const google::protobuf::FileDescriptorProto& file);

  google::protobuf::DescriptorPool pool_;
  std::vector<const google::protobuf::FileDescriptor*> files_;
  Methods methods_;
};

// Fails with INVALID_ARGUMENT if the schema hosts too many services.
absl::Status CheckHostedServiceCount(const wire::Schema& schema);

// Whether it is a file of Protocol Buffers or Waybill that this program has too.
bool IsLibraryFile(const std::string& name);

// A schema without its comments and the libraries' files, and a digest of that. So a service keeps its digest
// when it is only built anew.
struct SchemaOutline {
  explicit SchemaOutline(const wire::Schema& whole);

  wire::Schema schema;
  uint64_t digest = 0;
  // Those of its services, as "pkg.Service/Method".
  std::set<std::string> methods;
};

}  // namespace waybill::core
