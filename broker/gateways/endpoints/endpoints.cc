#include "broker/gateways/endpoints/endpoints.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "broker/gateways/endpoints/instance.h"

namespace waybill::endpoints {
namespace {

using internal::Clock;

// So that a direct call right after the start finds the endpoints that are up.
constexpr absl::Duration kFirstProbePatience = absl::Seconds(1);
constexpr absl::Duration kShutdownGrace = absl::Seconds(5);

// Makes the instances follow the catalog.
class Roster final : public Endpoints {
 public:
  Roster(server::Broker& broker, Log log) : broker_(broker), log_(std::move(log)) {
    broker_.WatchCatalog([this] { Raise(stale_); });
    Follow();
    const Clock::time_point deadline = internal::DeadlineIn(kFirstProbePatience);
    for (const auto& [identity, instance] : serving_) instance->AwaitFirstProbe(deadline);
    thread_ = std::thread([this] { Run(); });
  }

  ~Roster() override {
    broker_.WatchCatalog(nullptr);
    Raise(stopping_);
    thread_.join();
    const Clock::time_point deadline = internal::DeadlineIn(kShutdownGrace);
    for (const auto& [identity, instance] : serving_) instance->Retire(deadline);
    for (const auto& instance : retiring_) instance->Retire(deadline);
  }

 private:
  // The application, the URL and the encoded options. A change to any other setting disturbs no instance.
  using Identity = std::tuple<std::string, std::string, std::string>;

  void Raise(bool& flag) {
    const std::scoped_lock lock(mutex_);
    flag = true;
    changed_.notify_one();
  }

  void Run() {
    pthread_setname_np(pthread_self(), "wb-endpoints");
    while (AwaitChange()) Follow();
  }

  bool AwaitChange() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return stale_ || stopping_; });
    stale_ = false;
    return !stopping_;
  }

  void Follow() {
    std::erase_if(retiring_, [](const auto& instance) { return instance->has_retired(); });
    auto before = std::exchange(serving_, {});
    for (auto& [identity, settings] : Wanted()) {
      if (auto kept = before.extract(identity)) {
        serving_.insert(std::move(kept));
      } else {
        serving_[identity] = std::make_unique<Instance>(broker_, std::move(settings), log_);
      }
    }
    for (auto& [identity, instance] : before) {
      instance->Retire(Clock::time_point::max());
      retiring_.push_back(std::move(instance));
    }
  }

  std::map<Identity, Instance::Settings> Wanted() const {
    std::map<Identity, Instance::Settings> wanted;
    const std::shared_ptr<const core::Catalog> catalog = broker_.catalog();
    if (!catalog) return wanted;
    for (const admin::ApplicationSettings& application : catalog->with_endpoints) {
      const admin::EndpointOptions& options = application.endpoint_options();
      for (const std::string& url : application.endpoints())
        wanted[{application.name(), url, options.SerializeAsString()}] = {application.name(), url, options};
    }
    return wanted;
  }

  server::Broker& broker_;
  const Log log_;
  std::map<Identity, std::unique_ptr<Instance>> serving_;
  // They finish the requests that they have begun.
  std::vector<std::unique_ptr<Instance>> retiring_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool stale_ = false;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace

std::unique_ptr<Endpoints> Endpoints::Start(server::Broker& broker, Log log) {
  return std::make_unique<Roster>(broker, std::move(log));
}

}  // namespace waybill::endpoints
