// What runs beside the broker of a counting or a confirming node.
//
//   vote_service count|confirm
//
// It keeps nothing in memory. A batch's acknowledgement, its confirmations and its share of the score commit
// together, so no crash can make a vote count twice.
#include <iostream>
#include <string>
#include <string_view>
#include <vector>

#include "samples/vote/tally.h"
#include "vote.waybill.h"

namespace vote {
namespace {

void AddToScore(waybill::Context& context, const std::vector<Vote>& votes) {
  Tally batch;
  for (const Vote& vote : votes) Count(vote, batch);
  context.Send("Score", ScoreMethods::kAdd, batch, {.key = std::to_string(batch.checksum() % kTallyKeys)});
}

class Counter final : public VotesSkeleton {
  absl::Status Cast(waybill::Context& context, const std::vector<Vote>& votes) override {
    for (const Vote& vote : votes) context.Send("Confirmations", ConfirmationsMethods::kConfirm, vote);
    AddToScore(context, votes);
    return absl::OkStatus();
  }
};

class Confirmer final : public ConfirmationsSkeleton {
  absl::Status Confirm(waybill::Context& context, const std::vector<Vote>& votes) override {
    // A real one would hand the thank-you texts to its SMS gateway here.
    AddToScore(context, votes);
    return absl::OkStatus();
  }
};

class Scorer final : public ScoreSkeleton {
  absl::Status Add(waybill::Context& context, const Tally& batch) override {
    Merge(batch, context.State<Tally>());
    return absl::OkStatus();
  }

  absl::StatusOr<Tally> Read(waybill::Context& context, const google::protobuf::Empty& /*request*/) override {
    return context.State<Tally>();
  }
};

template <typename Worker>
int Serve(const char* application, char** argv) {
  Scorer scorer;
  waybill::ServiceApplication score("Score");
  if (const absl::Status started = score.Add(scorer).Start(); !started.ok()) {
    std::cerr << started.message() << '\n';
    return 1;
  }
  Worker worker;
  return waybill::ServiceApplication(application, {.prefetch = 8000}).Add(worker).Run(1, argv);
}

}  // namespace
}  // namespace vote

int main(int argc, char** argv) {
  const std::string_view role = argc == 2 ? argv[1] : "";
  if (role == "count") return vote::Serve<vote::Counter>("Votes", argv);
  if (role == "confirm") return vote::Serve<vote::Confirmer>("Confirmations", argv);
  std::cerr << "usage: vote_service count|confirm\n";
  return 2;
}
