// Cron expressions. One that is accepted must fire again and again, also where the clocks change.
#include "broker/calendar/cron.h"

#include "broker/calendar/zones.h"
#include "tests/fuzz/target.h"

namespace waybill::fuzz {
namespace {

void CheckTimes(const calendar::Cron& cron, const absl::TimeZone& zone) {
  // Hours before the clocks go forward in Berlin.
  absl::Time time = absl::FromUnixSeconds(1'901'142'000);
  for (int i = 0; i < 20; ++i) {
    const absl::Time next = cron.Next(time, zone);
    Require(next > time && next - time < absl::Hours(24 * 366 * 41), "the next time is out of range");
    Require(cron.Next(next - absl::Milliseconds(1), zone) == next,
            "a time depends on where the search starts");
    time = next;
  }
}

void Read(std::string_view text) {
  static const absl::TimeZone berlin = calendar::LoadZone("Europe/Berlin").value();
  const absl::StatusOr<calendar::Cron> cron = calendar::Cron::Parse(text);
  if (cron.ok()) return CheckTimes(*cron, berlin);
  Require(absl::IsInvalidArgument(cron.status()), "a refusal has the wrong code");
  for (const char letter : cron.status().message())
    Require(letter >= ' ' && letter <= '~', "an error is not plain ASCII");
}

}  // namespace
}  // namespace waybill::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  waybill::fuzz::Read(waybill::fuzz::TextOf(data, size));
  return 0;
}
