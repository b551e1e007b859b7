#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "broker/gateways/grpc/reflection.pb.h"
#include "view/schema.h"

namespace waybill::plain_grpc {

// Answers reflection's questions from the schemas of several applications.
class Mirror {
 public:
  using Request = grpc::reflection::v1::ServerReflectionRequest;
  using Response = grpc::reflection::v1::ServerReflectionResponse;
  using Schemas = std::vector<std::shared_ptr<view::Schema>>;

  explicit Mirror(Schemas schemas) : schemas_(std::move(schemas)) {}

  Response Answer(const Request& request);

 private:
  absl::Status Fill(const Request& request, Response& response);
  void ListServices(Response& response) const;
  absl::Status ListExtensions(const std::string& type, Response& response) const;
  const google::protobuf::FileDescriptor* FindFile(const Request& request);

  // Two applications may use one name for different things. The one that answered last is asked first, so
  // that what a tool asks next fits what it has.
  Schemas schemas_;
};

}  // namespace waybill::plain_grpc
