#pragma once

#include <cstdint>

#include "tests/bench/report.h"

// The rows of the capacity benchmark. Each starts a broker of its own, and throws if a step goes wrong.
// docs/performance.md describes their methods.
namespace waybill::bench {

// Each builds a backlog of `count` messages, kills and restarts the broker, and empties the queue.
Report Queued(uint64_t count);
Report Delayed(uint64_t count);
Report Blocked(uint64_t count);

// Drains `count` messages of 4 KB, which take turns among `keys` keys.
Report KeyedDrain(uint64_t keys, uint64_t count);
// `count` keys each have a message that waits for its retry.
Report RetryingKeys(uint64_t count);
// Times another tenant's call, and an urgent one, behind one tenant's `count` messages.
Report Fairness(uint64_t count);
// `count` tenants each have messages that wait for a rate.
Report ManyTenants(uint64_t count);
Report IdleWebhooks(uint64_t count);
// `count` schedules fire each minute, and the broker is killed and restarted.
Report ManySchedules(uint64_t count);
// One event of 5 MB goes to `count` subscribers.
Report FanOut(uint64_t count);
// Summarises dead letters of two causes, retries the `count` of one by a filter, and drops the others.
Report DeadLetters(uint64_t count);
// Finds one of `count` waiting messages by its key.
Report FindByKey(uint64_t count);

}  // namespace waybill::bench
