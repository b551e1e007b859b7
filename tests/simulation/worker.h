#pragma once

#include "tests/simulation/client.h"

namespace waybill::simulation {

// An instance of kWork.
class Worker final : public Client {
 public:
  enum class Release : uint8_t { kPlain, kOld, kNew };

  Worker(World& world, Model& model, Machine& machine) : Client(world, model, machine, kWork) {}

  // Starts a new round of credit, which gives back the deliveries that are on their way. It never asks for
  // less than `least` from then on.
  void ChangeCredit(uint32_t least = 1);

  // Replaces it with an instance of that release. Until the first call, it offers no schema.
  void Deploy(Release release);

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
  void AddCredit(wire::Frame& frame);
  wire::Outcome Handle(const wire::Delivery& delivery, Millis& time);
  void Handle(const wire::Message& message, int count, wire::Outcome& outcome, Millis& time);
  void AddEntry(const wire::Message& handled, int count, wire::Outcome& outcome);
  void AddSend(Call& call, wire::Outcome& outcome);

  const uint64_t stream_ = world().Random();
  Release release_ = Release::kPlain;
  uint64_t last_number_ = 0;
  uint32_t least_credit_ = 1;
  uint32_t round_ = 0;
  uint64_t last_started_ = 0;
};

// An instance of kSorter.
class RouterWorker final : public Client {
 public:
  RouterWorker(World& world, Model& model, Machine& machine) : Client(world, model, machine, kSorter) {}

 private:
  void OnWelcome(const wire::Welcome& welcome) override;
  void OnFrame(const wire::Frame& frame) override;
};

}  // namespace waybill::simulation
