// A store with damaged, missing and misplaced records. The node may refuse it, but must not crash or hang.
#include <iterator>

#include "tests/fuzz/rig.h"
#include "tests/fuzz/target.h"

namespace waybill::fuzz {
namespace {

// Leaves messages that are queued, parked, retrying, delayed, dead, shipped and ended, with state and
// results.
store::Batch SoundRecords() {
  store::MemoryStore store;
  Rig rig(store);
  rig.Say(Rig::kFirst, R"(batches { lane: 1 destination: 'A' first_sequence: 1
    messages { key: 'done' interest: KEEP_RESULT idempotency_key: 'once' } messages { key: 'stuck' } messages {}
    messages { key: 'stuck' } messages { delay_ms: 5000 } messages { ttl_ms: 9000 } messages {} messages {} })");
  rig.Say(Rig::kFirst, R"(outcomes { token: 1 reply: 'r' state { type: 'p.T' value: 'v' } }
    outcomes { token: 2 verdict: RETRY error { code: 14 } } outcomes { token: 3 verdict: FAIL error { code: 3 } })");
  rig.Say(Rig::kHub, R"(adverts { node: 'hub' version: 1 }
    shipments { lane: 9 sequence: 1 messages { id { node: 'hub' stream: 5 number: 1 } source: 'B' destination: 'B@local' } })");
  rig.Say(Rig::kFirst,
          R"(batches { lane: 2 destination: 'A@hub' first_sequence: 1 messages {} messages { key: 'k' } }
    questions { number: 2 request { add_route { name: 'r' match { to_application: 'C' } to { address: 'B' } } } }
    questions { number: 3 request { subscribe { application: 'B' pattern: 't.*' } } })");
  // Large enough to be stored apart from its message.
  rig.Say(Rig::kFirst,
          "batches { lane: 3 destination: 'A' first_sequence: 1 messages { delay_ms: 6000 payload: '" +
              std::string(1100, 'p') + "' } }");
  store::Batch records;
  const auto keep = [&](std::string_view key, std::string_view value) {
    return records.emplace(key, value).second;
  };
  Require(store.Scan("", "\xff", keep).ok(), "cannot read the store");
  for (const char kind : std::string_view("ABFGHILNOQRSabcdhijknpqrstvwx")) {
    const auto first = records.lower_bound(std::string(1, kind));
    Require(first != records.end() && first->first.front() == kind, std::string("no record of kind ") + kind);
  }
  return records;
}

// An input names a record by its kind and its place in that kind, so a seed keeps its meaning when other
// kinds are added.
store::Batch::iterator PickRecord(store::Batch& records, Dice& dice) {
  auto record = records.lower_bound(std::string(1, static_cast<char>(dice.Below(128))));
  if (record == records.end()) record = records.begin();
  return std::ranges::next(record, static_cast<int>(dice.Below(16)), std::prev(records.end()));
}

void Damage(store::Batch& records, Dice& dice) {
  const auto victim = PickRecord(records, dice);
  std::string key = victim->first;
  std::string value = victim->second.value_or("");
  std::string& part = dice.Below(4) == 0 ? key : value;
  const size_t at = dice.Below(part.size());
  switch (dice.Below(5)) {
    case 0:
      return victim->second.reset();
    case 1:
      value = PickRecord(records, dice)->second.value_or("");
      break;
    case 2:
      part.resize(at);
      break;
    case 3:
      part.insert(at, dice.Text());
      break;
    default:
      part.replace(at, 1, 1, static_cast<char>(dice.Below(256)));
  }
  records[key] = value;
}

void Run(Dice dice) {
  static const store::Batch sound = SoundRecords();
  store::Batch records = sound;
  for (size_t count = dice.Below(4) + 1; count > 0; --count) Damage(records, dice);
  store::MemoryStore store;
  store.Commit(records).IgnoreError();

  Rig rig(store);
  while (!dice.is_used_up()) rig.Step(dice);
  rig.Say(Rig::kHub, "");
  rig.Say(Rig::kFirst, R"(questions { request { status {} } } questions { request { find {} } }
    questions { request { retry_dead {} } } questions { request { trace { node: 'local' stream: 1 number: 4 } } }
    awaits { node: 'local' stream: 1 number: 1 })");
  rig.Say(Rig::kFirst, "batches { lane: 4 destination: 'A' first_sequence: 1 messages {} }");
  rig.Pass(10'000);
  rig.Say(Rig::kFirst, "outcomes { token: 1 } outcomes { token: 2 } outcomes { token: 3 }");
  rig.Say(Rig::kFirst, "questions { request { purge { application: 'A' } } }");
  rig.Pass(core::Millis{1} << 30);
  rig.Settle();
}

}  // namespace
}  // namespace waybill::fuzz

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  waybill::fuzz::Run(waybill::fuzz::Dice(waybill::fuzz::TextOf(data, size)));
  return 0;
}
