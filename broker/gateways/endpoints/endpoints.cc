#include "broker/gateways/endpoints/endpoints.h"

#include <atomic>
#include <future>
#include <map>
#include <stdexcept>
#include <thread>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "broker/gateways/endpoints/endpoint.h"
#include "broker/gateways/endpoints/grpc_call.h"
#include "broker/gateways/endpoints/http_client.h"

namespace waybill::endpoints {
namespace {

constexpr std::chrono::seconds kFirstProbesTimeout{1};
constexpr absl::Duration kPauseBetweenProbes = absl::Milliseconds(1);
constexpr absl::Duration kShutdownGrace = absl::Seconds(5);
// After the grace period, for the broker to confirm that the messages are given back.
constexpr absl::Duration kGoodbyeTimeout = absl::Seconds(2);

// Starts and stops endpoints as the catalog changes. Its constructor and destructor block, on their caller's
// thread.
class EndpointManager final : public Endpoints {
 public:
  EndpointManager(server::Broker& broker, Log log)
      : problems_(loop_, broker),
        types_(broker),
        env_{broker, loop_, http_, grpc_, probes_, problems_, types_, std::move(log)} {
    const std::future<void> probed = first_probes_ended_.get_future();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "wb-endpoints");
      loop_.Run();
    });
    loop_.Post([this] { StartFollowingCatalog(); });
    probed.wait_for(kFirstProbesTimeout);
  }

  ~EndpointManager() override {
    loop_.Post([this] { Shutdown(); });
    thread_.join();
  }

 private:
  // The application, the URL and the encoded options. A change to any other setting restarts no endpoint.
  using Key = std::tuple<std::string, std::string, std::string>;

  void StartFollowingCatalog() {
    env_.broker.WatchCatalog([this] {
      if (!is_update_posted_.exchange(true)) loop_.Post([this] { Update({}); });
    });
    // The extra one keeps the count from reaching zero before this function has ended.
    const auto pending_probes = std::make_shared<size_t>(1);
    const auto count_down = [this, pending_probes] {
      if (--*pending_probes == 0) first_probes_ended_.set_value();
    };
    Update(count_down);
    *pending_probes += active_.size();
    count_down();
  }

  void Update(const std::function<void()>& on_first_probe) {
    is_update_posted_ = false;
    if (is_shutting_down_) return;
    auto before = std::exchange(active_, {});
    for (auto& [key, settings] : Configured()) {
      if (auto kept = before.extract(key)) {
        active_.insert(std::move(kept));
      } else {
        active_[key] = std::make_unique<Endpoint>(env_, std::move(settings), on_first_probe);
      }
    }
    for (auto& [key, endpoint] : before) Stop(std::move(endpoint));
  }

  std::map<Key, Endpoint::Settings> Configured() const {
    std::map<Key, Endpoint::Settings> configured;
    const std::shared_ptr<const core::Catalog> catalog = env_.broker.catalog();
    if (!catalog) return configured;
    for (const admin::ApplicationSettings& application : catalog->with_endpoints) {
      const admin::EndpointOptions& options = application.endpoint_options();
      for (const std::string& url : application.endpoints())
        configured[{application.name(), url, options.SerializeAsString()}] = {application.name(), url,
                                                                              options};
    }
    return configured;
  }

  void Stop(std::unique_ptr<Endpoint> endpoint) {
    Endpoint* const address = endpoint.get();
    stopping_[address] = std::move(endpoint);
    address->Stop([this, address] {
      stopping_.erase(address);
      if (is_shutting_down_ && stopping_.empty()) loop_.Stop();
    });
  }

  void Shutdown() {
    env_.broker.WatchCatalog(nullptr);
    is_shutting_down_ = true;
    for (auto& [key, endpoint] : std::exchange(active_, {})) Stop(std::move(endpoint));
    if (stopping_.empty()) return loop_.Stop();
    shutdown_timer_.Set(kShutdownGrace, [this] {
      for (const auto& [address, endpoint] : stopping_) endpoint->CancelRequests();
      shutdown_timer_.Set(kGoodbyeTimeout, [this] { loop_.Stop(); });
    });
  }

  EventLoop loop_;
  HttpClient http_{loop_};
  GrpcCallRunner grpc_{loop_};
  Pacer probes_{loop_, kPauseBetweenProbes};
  ProblemReporter problems_;
  TypeFinder types_;
  const EndpointEnv env_;
  std::map<Key, std::unique_ptr<Endpoint>> active_;
  // No longer configured, and finishing their requests.
  std::map<Endpoint*, std::unique_ptr<Endpoint>> stopping_;
  std::atomic<bool> is_update_posted_ = false;
  std::promise<void> first_probes_ended_;
  bool is_shutting_down_ = false;
  Timer shutdown_timer_{loop_};
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Endpoints> Endpoints::Start(server::Broker& broker, const Log& log) {
  try {
    return std::make_unique<EndpointManager>(broker, log);
  } catch (const std::runtime_error& error) {
    log(core::Severity::kError,
        absl::StrCat(
            "cannot start the thread for endpoints, so their messages wait until the broker restarts: ",
            error.what()));
    return nullptr;
  }
}

}  // namespace waybill::endpoints
