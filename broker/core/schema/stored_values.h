// Reads the encoded values in workflows' journals and in durable streams, for a check of a schema. These
// functions run on the store's thread.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "broker/core/now.h"
#include "broker/storage/records/message_reader.h"
#include "waybill/address.h"

namespace waybill::core {

struct StoredValue {
  enum class Kind : uint8_t { kRequest, kReply, kStepResult };

  Kind kind = Kind::kReply;
  // A method, or for a step's result the name of a message type.
  std::string name{};
  std::string bytes{};
  // It was written at some time between these.
  Millis earliest = 0;
  Millis latest = 0;
};

// Values that count as one thing in a finding: those of a run, or one reply of a stream.
using StoredValues = std::vector<StoredValue>;

// For a range of the records of open runs. Of the runs of `application` it gives the results of their calls
// and functions, and their input after a restart. Of other runs it gives only the replies of `application`.
records::Page<StoredValues> ReadJournalValues(records::Reader& reader, const records::Range& range,
                                              const Address& application, const std::string& node);

// For a range of reply chunks.
records::Page<StoredValues> ReadStreamValues(records::MessageReader& reader, const records::Range& range,
                                             const std::string& application, Now now);

}  // namespace waybill::core
