#include "broker/core/application/instances.h"

#include <algorithm>
#include <limits>

#include "broker/core/settings.h"
#include "broker/core/workflows/workflow_run.h"
#include "rpc/wire/features.h"

namespace waybill::core {
namespace {

// What one instance may hold, whatever its credit says. One message of any size always fits.
constexpr size_t kMaxHeld = 65'536;
constexpr size_t kMaxHeldBytes = 32 * kMiB;
constexpr size_t kMaxDirectBytes = 128 * kMiB;

constexpr int kMaxDescribed = 100;
constexpr size_t kUnfit = std::numeric_limits<size_t>::max();

}  // namespace

const wire::Offer::Method* Instance::Handler(const std::string& method) const {
  if (!active) return nullptr;
  if (const auto found = methods.find(method); found != methods.end()) return &found->second;
  return takes_anything ? &wire::Offer::Method::default_instance() : nullptr;
}

bool Instance::TakesMore() const {
  return active && held.size() < std::min<size_t>(credit.window(), kMaxHeld) && held_bytes < kMaxHeldBytes &&
         !back_off.blocks() && (may_buffer || held.size() < workers());
}

Instance& Instances::Offer(ConnectionId connection, const wire::Offer& offer) {
  Instance& instance = instances_[connection];
  instance.connection = connection;
  instance.may_buffer = may_buffer_;
  instance.active = false;
  if (offer.withdrawn()) return instance;
  instance.schema_version = 0;
  instance.takes_anything = offer.takes_anything() || offer.router_batch() > 0;
  instance.router_batch = offer.router_batch();
  instance.takes_runs = offer.router_batch() == 0 && wire::HasFeature(offer, wire::kRunsFeature);
  instance.takes_streams = offer.takes_streams();
  instance.retry = offer.retry();
  instance.methods.clear();
  for (const wire::Offer::Method& method : offer.methods()) instance.methods[method.name()] = method;
  return instance;
}

Instance* Instances::Find(ConnectionId connection) {
  const auto found = instances_.find(connection);
  return found == instances_.end() ? nullptr : &found->second;
}

const DeliveryBatch* Instances::FindDelivery(ConnectionId connection, uint64_t token) {
  const Instance* instance = Find(connection);
  if (instance == nullptr) return nullptr;
  const auto found = instance->held.find(token);
  return found == instance->held.end() ? nullptr : &found->second;
}

size_t Instances::CountActive() const {
  return std::ranges::count_if(instances_, [](const auto& entry) { return entry.second.active; });
}

size_t Instances::CountHeld() const {
  size_t count = 0;
  for (const auto& [connection, instance] : instances_) {
    for (const auto& [token, batch] : instance.held) count += batch.size();
  }
  return count;
}

bool Instances::Handles(const Instance& instance, const std::string& method) const {
  return instance.Handler(method) != nullptr &&
         (!eligibility_.is_mixed || eligibility_.AllowsMethod(*instance.release, method));
}

bool Instances::MayGet(const Instance& instance, const Entry& entry) const {
  if (entry.declined_by && std::ranges::count(*entry.declined_by, instance.connection) > 0) return false;
  if (entry.run_work) {
    const wire::Offer::Method* handler = instance.Handler(entry.run_work->method());
    return handler != nullptr && instance.router_batch == 0 &&
           (handler->workflow() || !handler->signal_of().empty());
  }
  // A receiver of raw messages would acknowledge the call, and so end its stream as complete.
  if (entry.envelope().stores_replies() && !instance.takes_streams && instance.router_batch == 0)
    return false;
  return Handles(instance, entry.envelope().method()) &&
         (!eligibility_.is_mixed || eligibility_.AllowsEvent(*instance.release, entry));
}

bool Instances::AnyMayGet(const Entry& entry) const {
  return std::ranges::any_of(instances_, [&](const auto& one) { return MayGet(one.second, entry); });
}

const Instance* Instances::AnyWith(const std::string& method) const {
  for (const auto& [connection, instance] : instances_) {
    if (Handles(instance, method)) return &instance;
  }
  return nullptr;
}

const Instance* Instances::AnyActive() const {
  for (const auto& [connection, instance] : instances_) {
    if (instance.active) return &instance;
  }
  return nullptr;
}

bool Instances::AnyTakesStreams(const std::string& method) const {
  return std::ranges::any_of(instances_, [&](const auto& entry) {
    return entry.second.takes_streams && Handles(entry.second, method);
  });
}

bool Instances::AnyTakesMore() const {
  return std::ranges::any_of(instances_, [](const auto& entry) { return entry.second.TakesMore(); });
}

bool Instances::AnyHandlerTakesMore() const {
  return std::ranges::any_of(instances_, [](const auto& entry) {
    return entry.second.router_batch == 0 && entry.second.TakesMore();
  });
}

bool Instances::AnyHolds() const {
  return std::ranges::any_of(instances_, [](const auto& entry) { return !entry.second.held.empty(); });
}

bool Instances::AnyWithoutBackOff() const {
  return std::ranges::any_of(
      instances_, [](const auto& entry) { return entry.second.active && !entry.second.back_off.blocks(); });
}

void Instances::StepBackOffs(Millis now, Wakeup& wakeup) {
  for (auto& [connection, instance] : instances_) instance.back_off.Step(now, wakeup);
}

void Instances::SetMayBuffer(bool may_buffer) {
  may_buffer_ = may_buffer;
  for (auto& [connection, instance] : instances_) instance.may_buffer = may_buffer;
}

void Instances::ForEachHeld(absl::FunctionRef<void(const DeliveryBatch&)> visit) const {
  for (const auto& [connection, instance] : instances_) {
    for (const auto& [token, batch] : instance.held) visit(batch);
  }
}

void Instances::Describe(admin::ApplicationStatus& status) const {
  for (const auto& [connection, instance] : instances_) {
    if (status.connected_size() == kMaxDescribed) return;
    if (!instance.active) continue;
    admin::InstanceStatus& described = *status.add_connected();
    described.set_description(instance.description);
    described.set_since_at_ms(instance.since);
    described.set_schema_version(instance.schema_version);
    described.set_running(instance.held.size() + instance.direct_calls);
  }
}

template <typename Load>
Instance* Instances::Pick(Load load) {
  Instance* best = nullptr;
  size_t least = kUnfit;
  auto next = instances_.upper_bound(last_picked_);
  for (size_t left = instances_.size(); left > 0 && least > 0; --left, ++next) {
    if (next == instances_.end()) next = instances_.begin();
    if (const size_t its = load(next->second); its < least) {
      least = its;
      best = &next->second;
    }
  }
  if (best != nullptr) last_picked_ = best->connection;
  return best;
}

Instance* Instances::PickForQueued(const Entry& entry, ConnectionId preferred) {
  const auto load = [&](const Instance& instance) {
    const bool fits = instance.TakesMore() && (!entry.is_suspect() || instance.suspect_token == 0) &&
                      MayGet(instance, entry);
    return fits ? instance.held.size() : kUnfit;
  };
  Instance* instance = preferred == 0 ? nullptr : Find(preferred);
  return instance != nullptr && load(*instance) != kUnfit ? instance : Pick(load);
}

Instance* Instances::PickForDirect(const wire::Message& call, const std::vector<ConnectionId>& excluded) {
  const std::string& method = call.method();
  const bool is_stream = call.streaming() != wire::UNARY;
  return Pick([&](const Instance& instance) {
    const bool fits = instance.router_batch == 0 && instance.direct_bytes < kMaxDirectBytes &&
                      std::ranges::count(excluded, instance.connection) == 0 && Handles(instance, method);
    if (is_stream) return fits && instance.takes_streams ? instance.streams : kUnfit;
    return fits ? instance.direct_calls - instance.streams + (instance.held.empty() ? 0 : 1) : kUnfit;
  });
}

}  // namespace waybill::core
