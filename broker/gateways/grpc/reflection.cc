#include "broker/gateways/grpc/reflection.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "broker/gateways/common/request_options.h"
#include "broker/gateways/grpc/health.pb.h"
#include "broker/gateways/grpc/metadata.h"
#include "broker/gateways/grpc/reflection_resolver.h"
#include "broker/gateways/grpc/workflow_call.h"
#include "codegen/encoded_schema.h"

namespace waybill::plain_grpc {
namespace {

constexpr size_t kMaxRequestBytes = size_t{64} << 10;

absl::StatusOr<std::unique_ptr<view::Schema>> BuiltInSchema() {
  return view::Schema::Decode(
      codegen::EncodeSchema({grpc::health::v1::HealthCheckRequest::descriptor()->file(),
                             ReflectionResolver::Request::descriptor()->file()}));
}

// With waybill-to, only that application's.
absl::StatusOr<ReflectionResolver::Schemas> SchemasFor(gateway::Gateway& gateway,
                                                       const transport::IncomingCall& incoming) {
  const absl::StatusOr<core::Account> account = gateway.Authenticate(CredentialsOf(incoming));
  if (!account.ok()) return account.status();
  const absl::StatusOr<gateway::RequestOptions> request_options =
      gateway::ReadRequestOptions(incoming.metadata());
  if (!request_options.ok()) return request_options.status();
  auto own = BuiltInSchema();
  if (!own.ok()) return own.status();
  ReflectionResolver::Schemas schemas;
  schemas.push_back(*std::move(own));
  if (request_options->to) {
    auto named = gateway.SchemaOf(*account, *request_options->to);
    if (!named.ok()) return named.status();
    schemas.push_back(*std::move(named));
    return schemas;
  }
  for (auto& [address, schema] : gateway.Schemas(*account)) {
    if (std::ranges::count(schemas, schema) == 0) schemas.push_back(std::move(schema));
  }
  return schemas;
}

// It is described only where there is a workflow to ask about.
void AddWorkflowsService(ReflectionResolver::Schemas& schemas) {
  std::shared_ptr<view::Schema> own;
  for (auto hosted = schemas.begin(); !own && hosted != schemas.end(); ++hosted)
    own = WorkflowsSchemaFor(**hosted);
  if (own) schemas.push_back(std::move(own));
}

class ReflectionCall final : public ServerCall {
 public:
  ReflectionCall(std::shared_ptr<transport::IncomingCall> incoming, gateway::Gateway& gateway)
      : ServerCall(std::move(incoming)), gateway_(gateway) {}

 private:
  void Start() override {
    const absl::Status fresh = Refresh();
    fresh.ok() ? ReadRequest() : Refuse(fresh);
  }

  void ReadRequest() {
    Read([this](const std::optional<std::string>& request) { request ? Answer(*request) : Finish({}); });
  }

  void Answer(const std::string& encoded) {
    ReflectionResolver::Request request;
    if (encoded.size() > kMaxRequestBytes || !request.ParseFromString(encoded))
      return Refuse(
          absl::InvalidArgumentError("the request is not a ServerReflectionRequest of at most 64 KiB"));
    if (const absl::Status fresh = Refresh(); !fresh.ok()) return Refuse(fresh);
    Write(resolver_->Answer(request).SerializeAsString(), [this] { ReadRequest(); });
  }

  // Accounts and schemas change only with the catalog.
  absl::Status Refresh() {
    std::shared_ptr<const core::Catalog> catalog = gateway_.broker().catalog();
    if (resolver_ && catalog == catalog_) return absl::OkStatus();
    catalog_ = std::move(catalog);
    absl::StatusOr<ReflectionResolver::Schemas> schemas = SchemasFor(gateway_, incoming());
    if (!schemas.ok()) return schemas.status();
    AddWorkflowsService(*schemas);
    resolver_.emplace(*std::move(schemas));
    return absl::OkStatus();
  }

  gateway::Gateway& gateway_;
  std::shared_ptr<const core::Catalog> catalog_;
  std::optional<ReflectionResolver> resolver_;
};

}  // namespace

bool IsReflectionMethod(std::string_view path) {
  return path == "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo" ||
         path == "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
}

std::shared_ptr<ServerCall> NewReflectionCall(std::shared_ptr<transport::IncomingCall> incoming,
                                              gateway::Gateway& gateway) {
  return std::make_shared<ReflectionCall>(std::move(incoming), gateway);
}

}  // namespace waybill::plain_grpc
