// Hosts parcels.Parcels as the application Parcels. With $PARCELS_CHANGED, Ship no longer matches its
// journals.
#include <cstdlib>
#include <iostream>
#include <string>

#include "parcels.waybill.h"
#include "worker.waybill.h"

namespace parcels {
namespace {

class Parcels final : public ParcelsSkeleton {
 public:
  waybill::Task<Receipt> Ship(waybill::Workflow& flow, Parcel parcel) override {
    const e2e::Task weighing;
    const absl::StatusOr<e2e::Answer> weight =
        co_await flow.Call("Worker", e2e::WorkerMethods::kSquareLater, weighing);
    if (!weight.ok()) co_return weight.status();

    Receipt receipt;
    receipt.set_card(parcel.card());
    for (int i = 0; i < parcel.count(); ++i) {
      const absl::StatusOr<Receipt> charged =
          co_await flow.Run(charge_step_, [&](waybill::Step& /*step*/) { return receipt; });
      if (!charged.ok()) co_return charged.status();
    }

    flow.SetStatus("charged");
    do {
      const absl::StatusOr<Approval> approval =
          co_await flow.Signal(ParcelsMethods::kApprove, absl::Hours(48));
      if (!approval.ok()) co_return approval.status();
      receipt.set_verdict(approval->verdict());
    } while (receipt.verdict() == "later");
    if (receipt.verdict() == "again") co_return flow.Restart(parcel);
    co_return receipt;
  }

  absl::Status Track(waybill::Context& /*context*/, const Parcel& parcel,
                     waybill::StreamWriter<Scan>& scans) override {
    Scan scan;
    scan.set_card(parcel.card());
    scan.set_place("depot");
    for (int i = 0; i < parcel.count() || std::getline(std::cin, *scan.mutable_place()); ++i) {
      if (absl::Status written = scans.Write(scan); !written.ok()) return written;
    }
    return absl::OkStatus();
  }

 private:
  const std::string charge_step_ = std::getenv("PARCELS_CHANGED") == nullptr ? "charge" : "bill";
};

}  // namespace
}  // namespace parcels

int main(int argc, char** argv) {
  parcels::Parcels service;
  return waybill::ServiceApplication("Parcels").Add(service).Run(argc, argv);
}
