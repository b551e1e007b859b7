#pragma once

#include <optional>
#include <string>

#include "tests/simulation/machine.h"

namespace waybill::simulation {

// A program that keeps a connection to one machine. Its name is also the token of its account.
class Client {
 public:
  Client(World& world, Model& model, Machine& machine, std::string application);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  virtual ~Client() = default;

  const std::string& node() const { return machine_.name(); }
  // It dies, and a new run of the program takes its place. With `silently`, the broker may notice only later.
  void Restart(bool silently = true);

 protected:
  bool connected() const { return welcomed_; }
  // Counts its connections.
  int connection_number() const { return connection_number_; }
  void Send(const wire::Frame& frame) const { end_->Send(frame); }
  World& world() const { return world_; }
  Model& model() const { return model_; }

 private:
  virtual void OnWelcome(const wire::Welcome& /*welcome*/) {}
  virtual void OnFrame(const wire::Frame& /*frame*/) {}
  virtual void OnDisconnected() {}

  void Connect();
  void OnClosed();

  World& world_;
  Model& model_;
  Machine& machine_;
  const std::string application_;
  uint64_t incarnation_;
  std::optional<Pipe::End> end_;
  bool welcomed_ = false;
  int connection_number_ = 0;
};

// An admin. Its requests are ignored while it has no connection.
class Operator final : public Client {
 public:
  static constexpr const char* kName = "Operator";

  Operator(World& world, Model& model, Machine& machine) : Client(world, model, machine, kName) {}

  void SetPaused(bool paused);
  void RetryDeadLetters();
  // Lists the dead letters, and appends kEditSuffix to the payload of each.
  void EditDeadLetters();
  void Purge(const std::string& queue);
  // Lists what waits, which changes nothing.
  void Peek();
  // Sends messages that are no calls of the model. An empty destination makes them events for kStuck.
  void SendNoise(const std::string& destination, int count, size_t bytes);

 private:
  void OnFrame(const wire::Frame& frame) override;
  // It goes on with each cursor that comes back.
  void Ask(admin::Request request);
  void Edit(const admin::MessageReport& letter);

  std::vector<admin::Request> requests_;
};

// An account that gives its own messages the ids of another's.
class IdThief final : public Client {
 public:
  static constexpr const char* kName = "Thief";

  IdThief(World& world, Model& model, Machine& machine) : Client(world, model, machine, kName) {}

  // Its messages expire at once, which makes results.
  void Reuse(const wire::Id& id);

 private:
  std::set<uint64_t> used_;
};

}  // namespace waybill::simulation
