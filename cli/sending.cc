#include "cli/sending.h"

#include <utility>

#include "cli/call_flags.h"
#include "cli/client_flags.h"
#include "cli/failure.h"
#include "cli/input.h"

namespace waybill::cli {
namespace {

absl::Status SendOne(const Arguments& arguments, const Client& client, const SendPlan& plan) {
  absl::StatusOr<std::string> payload = arguments.Has(kText) ? arguments.Get(kText) : ReadAllInput();
  if (!payload.ok()) return payload.status();
  const Call<std::string> call = client.Start(plan.to, plan.CallWith(*std::move(payload)), plan.options);
  const absl::StatusOr<std::string> reply = call.Result(TimeoutOf(arguments));
  const bool is_direct = plan.options.delivery.value_or(plan.CallWith({}).delivery) == Delivery::kDirect;
  if (!reply.ok()) return CloseAfterFailure(client, reply.status(), is_direct);
  OutcomePrinter(plan).Print(call, *reply);
  return absl::OkStatus();
}

}  // namespace

absl::Status Send(const Arguments& arguments, SendPlan plan) {
  if (arguments.Has(kText) && arguments.Has(kLines)) return UsageError("give TEXT or --lines, not both");
  if (!arguments.Has(kText) && !arguments.Has(kLines) && InputIsTerminal()) {
    return UsageError("give TEXT or --lines, or pipe a payload in");
  }
  absl::StatusOr<CallOptions> options = CallOptionsOf(arguments);
  if (!options.ok()) return options.status();
  if (!plan.topic.empty() && options->delivery == Delivery::kDirect)
    return UsageError("an event is persistent or transient, never direct");
  plan.options = *std::move(options);
  plan.json = arguments.Has(kJson);
  const absl::StatusOr<Client> client = Connect(arguments);
  if (!client.ok()) return client.status();
  return arguments.Has(kLines) ? SendLines(*client, plan) : SendOne(arguments, *client, plan);
}

}  // namespace waybill::cli
