#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "broker/core/common/scheduler.h"
#include "broker/core/effects.h"
#include "broker/storage/records/encoded_message.h"
#include "broker/storage/records/journal.h"
#include "broker/storage/records/reader.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// A delivery that has not been sent yet.
struct OutgoingDelivery {
  ConnectionId connection = 0;
  bool may_join_run = false;
  // Without its messages.
  wire::Delivery fields{};
  absl::InlinedVector<records::EncodedMessage, 1> messages{};
  // The entries that its Turn is to have.
  records::JournalRange journal{};
};

// The state that an application keeps for each key. It travels with each keyed delivery, so deliveries pass
// through here. Where there may be state they wait for its read, which shares a job with the last commit. The
// same goes for the part of a workflow's journal that an instance lacks.
class KeyStateStore {
 public:
  KeyStateStore(Effects& effects, Task& owner, const std::string& application, bool stateful)
      : effects_(effects), owner_(owner), application_(application), stateful_(stateful) {}

  // Whether any handler has ever stored state.
  bool stateful() const { return stateful_; }

  // Sends a delivery once `commit` is on disk, with the state of `key` unless that is empty.
  void SendAfter(uint64_t commit, OutgoingDelivery&& delivery, const std::string& key);
  // The delivery is over. Returns whether it had not been sent yet.
  bool Recall(uint64_t token);
  // Starts the next read, unless one is under way or instances hold much state already.
  void ReadNext();
  // A delivery that was not sent because its key's state or its journal is damaged.
  struct Damaged {
    ConnectionId connection;
    uint64_t token;
    bool is_journal;
  };
  std::vector<Damaged> TakeDamaged() { return std::exchange(damaged_, {}); }

  void Write(const std::string& key, const wire::State& state);

 private:
  // What one delivery waits for, and what was read of that.
  struct Lookup {
    uint64_t token = 0;
    std::string state_key{};
    records::JournalRange range{};
    std::optional<records::StoreValue<wire::State>> state{};
    records::JournalPage journal{};
  };

  struct Waiting {
    OutgoingDelivery delivery;
    // Empty for no state.
    std::string state_key;
  };

  // Returns the bytes that it has read.
  static size_t Read(records::Reader& reader, Lookup& lookup);
  void Send(Lookup& lookup);

  Effects& effects_;
  Task& owner_;
  const std::string& application_;
  bool stateful_;
  std::map<uint64_t, Waiting> waiting_;
  bool reading_ = false;
  std::vector<Damaged> damaged_;
  // The sizes of the states and journals that instances hold, by token, and their sum.
  std::map<uint64_t, size_t> sent_;
  size_t sent_bytes_ = 0;
};

}  // namespace waybill::core
