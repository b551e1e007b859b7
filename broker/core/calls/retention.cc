#include "broker/core/calls/retention.h"

#include <optional>
#include <utility>
#include <vector>

namespace waybill::core {
namespace {

// Timers are let to gather for this long, so that a steady flow costs few commits.
constexpr Millis kSlack = 1000;

struct Lapsed {
  std::vector<std::string> keys;
  std::optional<std::string> next;
};

// The due timers, and those of their values that have not been replaced by a younger one.
absl::StatusOr<Lapsed> ReadLapsed(const store::Reader& reader, const records::Range& range) {
  auto page = records::ReadValues(reader, range);
  if (!page.ok()) return page.status();
  Lapsed lapsed{.keys = {}, .next = std::move(page->next)};
  for (const auto& [timer_key, nothing] : page->items) {
    records::KeyReader timer(timer_key);
    const auto until = static_cast<Millis>(timer.Number());
    const auto kept = records::Get<storage::Kept>(reader, timer.Rest());
    if (!kept.ok()) return kept.status();
    if (kept->has_value() && (*kept)->until_steady_ms() == until) lapsed.keys.emplace_back(timer.Rest());
    lapsed.keys.push_back(timer_key);
  }
  return lapsed;
}

}  // namespace

Retention::Retention(Commons& commons)
    : Task(commons.agenda), commons_(commons), timers_(records::Prefix(records::Kind::kRetention)) {}

void Retention::Keep(const std::string& key, storage::Kept& value, absl::Duration time) {
  value.set_until_steady_ms(commons_.now.steady + absl::ToInt64Milliseconds(time));
  std::string encoded = value.SerializeAsString();
  commons_.effects.pending_bytes += encoded.size();
  commons_.effects.writes[key] = std::move(encoded);
  std::string timer = records::RetentionKey(value.until_steady_ms(), key);
  timers_.Note(timer);
  commons_.effects.writes[std::move(timer)] = "";
  Stir();
}

void Retention::Step(Wake& wake) {
  const Millis due = timers_.due();
  if (due == kNever) return;
  if (due != 0 && due + kSlack > commons_.now.steady) return wake.AtSteady(due + kSlack);
  commons_.effects.ReadThen(
      lifetime(),
      [range = timers_.BeginDue(commons_.now.steady)](const store::Reader& reader) {
        return ReadLapsed(reader, range);
      },
      [this](Lapsed& lapsed) {
        for (std::string& key : lapsed.keys) {
          if (!commons_.effects.Changed(key)) commons_.effects.Erase(std::move(key));
        }
        timers_.End(lapsed.next);
        Stir();
      });
}

}  // namespace waybill::core
