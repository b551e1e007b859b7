#include "broker/gateways/endpoints/grpc_context.h"

#include <map>
#include <vector>

#include "broker/gateways/grpc/details.h"

namespace waybill::endpoints {
namespace {

gpr_timespec DeadlineAfter(absl::Duration span) {
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_micros(absl::ToInt64Microseconds(span), GPR_TIMESPAN));
}

void CopyMetadata(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata,
                  google::protobuf::RepeatedPtrField<wire::Header>& headers) {
  for (const auto& [name, value] : metadata) {
    if (name.starts_with("grpc-") || name == "content-type") continue;
    wire::Header& header = *headers.Add();
    header.set_name(name.data(), name.size());
    header.set_value(value.data(), value.size());
  }
}

}  // namespace

void PrepareContext(const GrpcRequest& request, grpc::ClientContext& context) {
  if (request.timeout != absl::InfiniteDuration()) context.set_deadline(DeadlineAfter(request.timeout));
  for (const auto& [name, value] : request.headers) context.AddMetadata(name, value);
}

std::string BytesOf(const grpc::ByteBuffer& buffer) {
  std::vector<grpc::Slice> slices;
  std::string bytes;
  if (!buffer.Dump(&slices).ok()) return bytes;
  bytes.reserve(buffer.Length());
  for (const grpc::Slice& slice : slices)
    bytes.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
  return bytes;
}

wire::ReplyMetadata ServerHeadersOf(const grpc::ClientContext& context) {
  wire::ReplyMetadata metadata;
  CopyMetadata(context.GetServerInitialMetadata(), *metadata.mutable_headers());
  return metadata;
}

GrpcResult ResultOfCall(const grpc::ClientContext& context, const grpc::Status& status) {
  GrpcResult result{.metadata = ServerHeadersOf(context)};
  if (!status.ok()) {
    result.status = plain_grpc::WithDetails(
        {static_cast<absl::StatusCode>(status.error_code()), status.error_message()}, status.error_details());
  }
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto found = trailers.find("grpc-retry-pushback-ms"); found != trailers.end())
    result.pushback.emplace(found->second.data(), found->second.size());
  CopyMetadata(trailers, *result.metadata.mutable_trailers());
  return result;
}

absl::Status CheckOneReply(const absl::Status& status, int replies) {
  if (replies > 1) {
    return absl::FailedPreconditionError(
        "the method streams its replies, but was called for one; a gRPC client's broker needs the schema, "
        "from reflection or `waybill schema add`");
  }
  return status.ok() && replies == 0 ? absl::InternalError("the server ended the call without a reply")
                                     : status;
}

}  // namespace waybill::endpoints
