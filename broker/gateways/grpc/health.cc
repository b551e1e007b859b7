#include "broker/gateways/grpc/health.h"

#include <optional>
#include <utility>

#include "broker/gateways/grpc/health.pb.h"
#include "rpc/wire/names.h"

namespace waybill::plain_grpc {
namespace {

using grpc::health::v1::HealthCheckRequest;
using Response = grpc::health::v1::HealthCheckResponse;

constexpr std::string_view kCheck = "/grpc.health.v1.Health/Check";
constexpr std::string_view kWatch = "/grpc.health.v1.Health/Watch";
constexpr size_t kMaxHealthRequestBytes = 1024;
constexpr absl::Duration kWatchPollInterval = absl::Milliseconds(250);

std::string Encode(Response::ServingStatus status) {
  Response response;
  response.set_status(status);
  return response.SerializeAsString();
}

class HealthCall final : public ServerCall {
 public:
  HealthCall(std::shared_ptr<transport::IncomingCall> incoming, const gateway::Gateway& gateway)
      : ServerCall(std::move(incoming)), gateway_(gateway) {}

 private:
  void Start() override {
    Read([this](const std::optional<std::string>& request) {
      if (!request || request->size() > kMaxHealthRequestBytes || !request_.ParseFromString(*request)) {
        return Refuse(absl::InvalidArgumentError(
            "the request is not a grpc.health.v1.HealthCheckRequest of at most 1 KiB"));
      }
      incoming().method() == kCheck ? Check() : Watch();
    });
  }

  // A service counts as serving while no instance runs. A client that checks health would otherwise not
  // send the calls that the broker could queue.
  Response::ServingStatus StatusNow() const {
    if (!gateway_.broker().catalog()) return Response::NOT_SERVING;
    const std::string& service = request_.service();
    const bool is_known = service.empty() || !absl::IsUnimplemented(gateway_.Locate(service).status());
    return is_known ? Response::SERVING : Response::SERVICE_UNKNOWN;
  }

  void Check() {
    const Response::ServingStatus status = StatusNow();
    if (status != Response::SERVICE_UNKNOWN) return Finish({.reply = Encode(status)});
    Refuse(absl::NotFoundError("no application is known to host " + wire::Quoted(request_.service())));
  }

  void Watch() {
    const auto poll_again = [this] { SetTimer(kWatchPollInterval, [this] { Watch(); }); };
    std::shared_ptr<const core::Catalog> catalog = gateway_.broker().catalog();
    if (last_sent_ && catalog == catalog_) return poll_again();
    catalog_ = std::move(catalog);
    const Response::ServingStatus status = StatusNow();
    std::exchange(last_sent_, status) == status ? poll_again() : Write(Encode(status), poll_again);
  }

  const gateway::Gateway& gateway_;
  HealthCheckRequest request_;
  // The status that was last sent to a watcher. It can change only when the catalog does.
  std::optional<Response::ServingStatus> last_sent_;
  std::shared_ptr<const core::Catalog> catalog_;
};

}  // namespace

bool IsHealthMethod(std::string_view path) { return path == kCheck || path == kWatch; }

std::shared_ptr<ServerCall> NewHealthCall(std::shared_ptr<transport::IncomingCall> incoming,
                                          const gateway::Gateway& gateway) {
  return std::make_shared<HealthCall>(std::move(incoming), gateway);
}

}  // namespace waybill::plain_grpc
