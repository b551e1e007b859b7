// A paged request that goes through several parts of an application in turn.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "broker/core/admin/partition_scope.h"
#include "waybill/wire.pb.h"

namespace waybill::core {

// One page of it. The client's cursor holds the part, and the cursor that this part has given.
class PartPage {
 public:
  // `parts` is not empty. `epochs` is any number that changes when a partition moves.
  static absl::StatusOr<PartPage> For(const wire::Question& question, const ApplicationParts& parts,
                                      uint64_t epochs);

  const ApplicationPart& part() const { return part_; }
  // What to ask that part. It has no request if the part has gone since the last page.
  const wire::Question& question() const { return question_; }
  // As given for the first page.
  uint64_t first_epochs() const { return first_epochs_; }

  // Makes the client's answer of the part's.
  absl::StatusOr<admin::Response> Finish(absl::StatusOr<admin::Response> answer) const;

 private:
  absl::Status ReadCursor(std::string& cursor);
  std::string CursorAt(const ApplicationPart& part, bool has_found, const std::string& inner) const;

  ApplicationPart part_;
  // Its node is empty after the last part.
  ApplicationPart next_;
  wire::Question question_;
  uint64_t first_epochs_ = 0;
  bool has_found_ = false;
};

}  // namespace waybill::core
