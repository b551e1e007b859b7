#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/gateways/grpc/reflection.pb.h"
#include "view/schema.h"

namespace waybill::plain_grpc {

// Answers reflection requests from the schemas of several applications.
class ReflectionResolver {
 public:
  using Request = grpc::reflection::v1::ServerReflectionRequest;
  using Response = grpc::reflection::v1::ServerReflectionResponse;
  using Schemas = std::vector<std::shared_ptr<view::Schema>>;

  explicit ReflectionResolver(Schemas schemas) : schemas_(std::move(schemas)) {}

  Response Answer(const Request& request);

 private:
  absl::Status Fill(const Request& request, Response& response);
  void ListServices(Response& response) const;
  absl::Status ListExtensions(const std::string& type, Response& response) const;
  const google::protobuf::FileDescriptor* FindFile(const Request& request);

  // Two applications may use one name for different things. The schema that answered last is searched
  // first, so that a tool's later answers fit its earlier ones.
  Schemas schemas_;
};

}  // namespace waybill::plain_grpc
