#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "rpc/wire/send_lane.h"
#include "tests/simulation/machine.h"
#include "tests/simulation/model.h"

// The programs that use a simulated broker.
namespace waybill::simulation {

// Keeps a connection to one machine.
class Actor {
 public:
  Actor(World& world, Model& model, Machine& machine, std::string application);
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

 protected:
  bool connected() const { return welcomed_; }
  // Counts its connections.
  int line() const { return line_; }
  void Send(const wire::Frame& frame) const { end_->Send(frame); }
  // It dies, and a new run of the program takes its place.
  void Restart();

  World& world() const { return world_; }
  Model& model() const { return model_; }
  const std::string& node() const { return machine_.name(); }

 private:
  virtual void OnWelcome(const wire::Welcome& welcome) = 0;
  virtual void OnFrame(const wire::Frame& frame) = 0;
  virtual void OnDisconnected() {}

  void Connect();
  void Lose();

  World& world_;
  Model& model_;
  Machine& machine_;
  const std::string application_;
  uint64_t incarnation_;
  std::optional<Pipe::End> end_;
  bool welcomed_ = false;
  int line_ = 0;
};

// Sends orders through the real lanes, waits for results, and now and then acts as an operator.
class Sender final : public Actor {
 public:
  Sender(World& world, Model& model, Machine& machine) : Actor(world, model, machine, "Shop") {}

  // With `twice`, it is sent again under one idempotency key.
  void Place(size_t index, Millis ttl, bool twice);
  void Cancel(size_t index);
  void Purge(const std::string& cursor = "");
  // Ignored while there is no connection.
  void Ask(const admin::Request& request);

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
  void OnDisconnected() override;

  void Call(size_t index, wire::Message message);
  void OnReceipt(size_t index, wire::Id id, const wire::Exception* exception);
  void OnResult(const wire::Result& result);
  void Flush();

  wire::Welcome welcome_;
  std::map<std::pair<std::string, wire::Rule>, wire::SendLane<std::pair<size_t, uint64_t>>> lanes_;
  std::map<std::string, size_t> awaited_;
  const uint64_t direct_stream_ = world().Random();
  std::set<size_t> direct_;
};

// An instance of kWork.
class Worker final : public Actor {
 public:
  Worker(World& world, Model& model, Machine& machine) : Actor(world, model, machine, kWork) {}

  using Actor::Restart;

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
  wire::Outcome Handle(const wire::Delivery& delivery);
  void AddEntry(const wire::Message& handled, int count, wire::Outcome& outcome);

  const uint64_t stream_ = world().Random();
  uint64_t last_number_ = 0;
};

}  // namespace waybill::simulation
