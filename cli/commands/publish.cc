#include "cli/call_flags.h"
#include "cli/commands/commands.h"
#include "cli/sending.h"

namespace waybill::cli::publish_command {
namespace {

constexpr Option<std::string> kTopic{"TOPIC", ReadTopic, "Words joined by '.', as in orders.placed"};

absl::Status Run(const Arguments& arguments) { return Send(arguments, {.topic = arguments.Get(kTopic)}); }

}  // namespace

Command Definition() {
  return {.name = "publish",
          .summary = "Publish raw events; print each id and the number of its subscribers",
          .examples = {"waybill app subscribe Audit 'orders.#'",
                       "waybill publish orders.placed 'order 7' --key order-7",
                       "waybill publish prices.changed --lines < prices.txt"},
          .parameters = WithCallFlags({Required(kTopic), kText, kLines}),
          .run = Run};
}

}  // namespace waybill::cli::publish_command
