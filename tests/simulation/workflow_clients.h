#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "rpc/wire/send_lane.h"
#include "tests/simulation/client.h"
#include "tests/simulation/workflow_program.h"
#include "tests/simulation/workflow_scenario.h"

// The programs of the scenario with workflows.
namespace waybill::simulation {

// The entries of a journal that a disk has, up to `end`.
std::vector<wire::JournalEntry> JournalOn(const store::Reader& disk, uint64_t run, uint32_t end);

// Hosts the WorkflowProgram, and checks each turn that it gets against the broker's disk.
class FlowWorker final : public Client {
 public:
  enum class Fault : uint8_t { kNone, kMismatch, kFailsResults };

  FlowWorker(World& world, Model& model, Machine& machine, WorkflowCounts& counts)
      : Client(world, model, machine, kFlow), machine_(machine), counts_(counts) {}

  // A new release takes its place.
  void Deploy(Fault fault);

 private:
  struct Frame {
    WorkflowProgram program;
    // Of its last outcome that had a turn.
    uint64_t token = 0;
  };

  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
  // Null if the delivery lacks entries that it needs.
  Frame* CatchUp(const wire::Turn& turn);
  wire::Outcome Handle(const wire::Delivery& delivery);
  wire::Outcome RunStep(const wire::Delivery& delivery, Frame& frame);

  Machine& machine_;
  WorkflowCounts& counts_;
  Fault fault_ = Fault::kNone;
  std::map<uint64_t, Frame> frames_;
};

// Handles the workflow's calls. With each success it sends the call's id to kLedger.
class FlowService final : public Client {
 public:
  FlowService(World& world, Model& model, Machine& machine, WorkflowCounts& counts)
      : Client(world, model, machine, kFlowService), counts_(counts) {}

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;

  WorkflowCounts& counts_;
  const uint64_t stream_ = world().Random();
  uint64_t last_id_ = 0;
};

// Sends starts and signals to node n0, in order.
class FlowStarter final : public Client {
 public:
  FlowStarter(World& world, Model& model, Machine& machine) : Client(world, model, machine, "Starter") {}

  wire::Id Call(const char* method, const std::string& key, const std::string& payload);
  // Whether a call with this key has been refused.
  bool WasRefused(const std::string& key) const { return refused_.contains(key); }

 private:
  void OnWelcome(const wire::Welcome& /*welcome*/) override { lane_.Rewind(); }
  void OnFrame(const wire::Frame& frame) override;
  void Flush();

  wire::SendLane<std::string> lane_{world().Random(), std::string(kFlow) + "@n0", wire::PERSISTENT};
  std::set<std::string> refused_;
};

// Resumes held runs, and ends those whose keys start with "x" in each way that there is.
class FlowOperator final : public Client {
 public:
  FlowOperator(World& world, Model& model, Machine& machine, WorkflowCounts& counts)
      : Client(world, model, machine, Operator::kName), counts_(counts) {}

  void LookAtRuns();
  void MovePartition(uint32_t partition, const std::string& to);

 private:
  void OnFrame(const wire::Frame& frame) override;
  void Ask(const admin::Request& request);
  void Change(const wire::RunReport& run, wire::RunChange::Action action);

  WorkflowCounts& counts_;
};

}  // namespace waybill::simulation
