#pragma once

#include <cstdint>

#include "broker/core/commons.h"
#include "broker/core/cursor.h"
#include "broker/storage/records/run_writer.h"

namespace waybill::core {

// What became of ended messages, for `trace` and `find`: a page for each commit, within an age and a size.
// It is the first thing to go when the disk is nearly full.
class History final : public Task {
 public:
  History(Commons& commons, uint64_t saved_bytes);

  // Strips `stored` down to what the history keeps.
  void Add(const std::string& queue, storage::Stored& stored);

 private:
  void Step(Wake& wake) override;
  void Seal() override;
  uint64_t Budget() const;
  bool IsTooOld(Millis written) const;
  void Trim();

  Commons& commons_;
  records::RunWriter page_;
  Cursor oldest_;
  uint64_t bytes_;
};

}  // namespace waybill::core
