#include "broker/gateways/grpc/reflection.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "broker/gateways/common/terms.h"
#include "broker/gateways/grpc/health.pb.h"
#include "broker/gateways/grpc/metadata.h"
#include "broker/gateways/grpc/mirror.h"
#include "codegen/encoded_schema.h"

namespace waybill::plain_grpc {
namespace {

constexpr size_t kMaxRequestBytes = size_t{64} << 10;

absl::StatusOr<std::unique_ptr<view::Schema>> OwnSchema() {
  return view::Schema::Decode(codegen::EncodeSchema(
      {grpc::health::v1::HealthCheckRequest::descriptor()->file(), Mirror::Request::descriptor()->file()}));
}

// With waybill-to, only that application's.
absl::StatusOr<Mirror::Schemas> SchemasFor(gateway::Gateway& gateway,
                                           const transport::IncomingCall& exchange) {
  const absl::StatusOr<core::Account> account = gateway.Authenticate(CredentialsOf(exchange));
  if (!account.ok()) return account.status();
  const absl::StatusOr<gateway::Terms> terms = gateway::ReadTerms(exchange.metadata());
  if (!terms.ok()) return terms.status();
  auto own = OwnSchema();
  if (!own.ok()) return own.status();
  Mirror::Schemas schemas;
  schemas.push_back(*std::move(own));
  if (terms->to) {
    auto named = gateway.SchemaOf(*account, *terms->to);
    if (!named.ok()) return named.status();
    schemas.push_back(*std::move(named));
    return schemas;
  }
  for (auto& [address, schema] : gateway.Schemas(*account)) {
    if (std::ranges::count(schemas, schema) == 0) schemas.push_back(std::move(schema));
  }
  return schemas;
}

class ReflectionCall final : public Conversation {
 public:
  ReflectionCall(std::shared_ptr<transport::IncomingCall> exchange, gateway::Gateway& gateway)
      : Conversation(std::move(exchange)), gateway_(gateway) {}

 private:
  void Begin() override {
    const absl::Status fresh = Refresh();
    fresh.ok() ? Listen() : Refuse(fresh);
  }

  void Listen() {
    Read([this](const std::optional<std::string>& request) { request ? Answer(*request) : End({}); });
  }

  void Answer(const std::string& encoded) {
    Mirror::Request request;
    if (encoded.size() > kMaxRequestBytes || !request.ParseFromString(encoded))
      return Refuse(
          absl::InvalidArgumentError("the request is not a ServerReflectionRequest of at most 64 KiB"));
    if (const absl::Status fresh = Refresh(); !fresh.ok()) return Refuse(fresh);
    Write(mirror_->Answer(request).SerializeAsString(), [this] { Listen(); });
  }

  // Accounts and schemas change only with the catalog.
  absl::Status Refresh() {
    std::shared_ptr<const core::Catalog> catalog = gateway_.broker().catalog();
    if (mirror_ && catalog == catalog_) return absl::OkStatus();
    catalog_ = std::move(catalog);
    absl::StatusOr<Mirror::Schemas> schemas = SchemasFor(gateway_, exchange());
    if (!schemas.ok()) return schemas.status();
    mirror_.emplace(*std::move(schemas));
    return absl::OkStatus();
  }

  gateway::Gateway& gateway_;
  std::shared_ptr<const core::Catalog> catalog_;
  std::optional<Mirror> mirror_;
};

}  // namespace

bool IsReflectionMethod(std::string_view path) {
  return path == "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo" ||
         path == "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
}

std::shared_ptr<Conversation> NewReflectionCall(std::shared_ptr<transport::IncomingCall> exchange,
                                                gateway::Gateway& gateway) {
  return std::make_shared<ReflectionCall>(std::move(exchange), gateway);
}

}  // namespace waybill::plain_grpc
