// Makes one answer of those that the parts of a partitioned application have given.
#pragma once

#include "absl/status/statusor.h"
#include "broker/core/admin/node_questions.h"
#include "broker/core/admin/partition_scope.h"
#include "waybill/admin.pb.h"

namespace waybill::core {

// For a part that has not answered: an error, or an empty page that names it.
absl::Status PartMissing(const ApplicationPart& part, const absl::Status& why);
admin::Response WithoutPart(const ApplicationPart& part, const absl::Status& why);

// For a change that each part must make. An error says where it has been made, and where not.
absl::StatusOr<admin::Response> JoinChanges(const ApplicationParts& parts, NodeQuestions::Answers& answers);

// These are for a request about one message or run. The first says whether another node could know better.
bool MayBeElsewhere(const absl::StatusOr<admin::Response>& answer);
absl::StatusOr<admin::Response> BestAnswer(absl::StatusOr<admin::Response> first,
                                           const ApplicationParts& others, NodeQuestions::Answers& answers);

}  // namespace waybill::core
