#pragma once

#include <map>
#include <set>

#include "rpc/wire/send_lane.h"
#include "tests/simulation/client.h"

namespace waybill::simulation {

// Sends calls through the real lanes, waits for their results, and cancels some.
class Sender final : public Client {
 public:
  static constexpr const char* kName = "Shop";

  Sender(World& world, Model& model, Machine& machine) : Client(world, model, machine, kName) {}

  // With `twice`, it is sent again under one idempotency key.
  void Start(Call& call, bool twice = false);
  void Cancel(Call& call);

 private:
  // A call's index and its sequence number.
  using Ticket = std::pair<size_t, uint64_t>;

  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
  void OnDisconnected() override;
  void StartDirect(Call& call);
  void OnReceipt(Call& call, wire::Id id, const wire::Exception* exception);
  void OnResult(const wire::Result& result);
  void Flush();

  wire::Welcome welcome_;
  std::map<std::pair<std::string, wire::Rule>, wire::SendLane<Ticket>> lanes_;
  std::map<std::string, size_t> awaited_;
  const uint64_t direct_stream_ = world().Random();
  std::set<size_t> direct_;
};

}  // namespace waybill::simulation
