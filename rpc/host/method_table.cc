#include "rpc/host/method_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "rpc/client/compose.h"
#include "rpc/wire/names.h"

namespace waybill::internal {

absl::Status MethodTable::Add(const ServiceTable& service) {
  if (service.descriptor == nullptr) {
    return absl::FailedPreconditionError("a service's .pb.cc file is not linked into this program");
  }
  const std::string name(service.descriptor->full_name());
  if (std::ranges::count(schema_.services(), name, &wire::HostedService::name) > 0) {
    return absl::AlreadyExistsError(absl::StrCat("the service ", name, " was added twice"));
  }
  wire::HostedService& hosted = *schema_.add_services();
  hosted.set_name(name);
  hosted.set_version(service.version);
  AddFile(*service.descriptor->file());
  for (const MethodHandler& handler : service.methods) handlers_.emplace(std::string(handler.name), &handler);
  return absl::OkStatus();
}

void MethodTable::AddFile(const google::protobuf::FileDescriptor& file) {
  if (!known_files_.insert(&file).second) return;
  for (int i = 0; i < file.dependency_count(); ++i) AddFile(*file.dependency(i));
  file.CopyTo(files_.add_file());
}

absl::StatusOr<wire::Offer> MethodTable::MakeOffer(const std::map<std::string, RetryPolicy>& retries) const {
  for (const auto& [name, policy] : retries) {
    if (!handlers_.contains(name)) {
      return absl::InvalidArgumentError(
          absl::StrCat("a retry policy is set for ", name, ", which is not hosted"));
    }
  }
  wire::Offer offer;
  for (const auto& [name, handler] : handlers_) {
    wire::Offer::Method& method = *offer.add_methods();
    method.set_name(name);
    method.set_bulk_messages(static_cast<uint32_t>(handler->bulk.max_messages));
    method.set_bulk_bytes(handler->bulk.max_bytes);
    if (const auto retry = retries.find(name); retry != retries.end())
      *method.mutable_retry() = Compose(retry->second);
  }
  *offer.mutable_schema() = schema_;
  offer.mutable_schema()->set_files(files_.SerializeAsString());
  return offer;
}

void MethodTable::Dispatch(const std::shared_ptr<Job>& job) const {
  const auto found = handlers_.find(job->method());
  if (found == handlers_.end()) return job->Finish(NotImplemented(job->method()));
  const MethodHandler& handler = *found->second;
  for (const wire::Message& message : job->messages()) {
    google::protobuf::Message& request = *job->requests().emplace_back(handler.prototype->New());
    if (!request.ParsePartialFromString(message.payload()) || !request.IsInitialized()) {
      return job->Refuse(wire::Outcome::UNDECODABLE, absl::InvalidArgumentError(absl::StrCat(
                                                         "the payload is not a valid ", request.GetTypeName(),
                                                         ", which ", job->method(), " takes")));
    }
  }
  if (job->PassInterceptors()) handler.run(*job, job->requests(), Obligation(job));
}

}  // namespace waybill::internal
