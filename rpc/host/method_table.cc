#include "rpc/host/method_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "rpc/common/to_wire.h"
#include "rpc/wire/names.h"
#include "rpc/wire/status.h"
#include "rpc/wire/stream_window.h"
#include "rpc/wire/topics.h"

namespace waybill::internal {
namespace {

namespace pb = google::protobuf;

void AddComments(const ServiceTable& table, const pb::ServiceDescriptor& service,
                 pb::FileDescriptorProto& file) {
  for (const auto& [name, comment] : table.comments) {
    pb::SourceCodeInfo::Location& location = *file.mutable_source_code_info()->add_location();
    location.add_path(pb::FileDescriptorProto::kServiceFieldNumber);
    location.add_path(service.index());
    if (const pb::MethodDescriptor* method = service.FindMethodByName(name)) {
      location.add_path(pb::ServiceDescriptorProto::kMethodFieldNumber);
      location.add_path(method->index());
    }
    // A location without a line and two columns is ignored.
    location.mutable_span()->Resize(3, 0);
    location.set_leading_comments(comment);
  }
}

void RefuseWithoutTurn(Context& context, Requests& /*requests*/, Obligation reply) {
  const bool is_persistent = context.delivery() == Delivery::kPersistent;
  absl::Status error = absl::FailedPreconditionError(absl::StrCat(
      context.method(), " belongs to a workflow, so ",
      is_persistent ? "it needs a broker of release 0.2 or later" : "its calls must be persistent"));
  reply.Finish(is_persistent ? wire::AsHeld(std::move(error)) : error);
}

}  // namespace

absl::Status MethodTable::AddHandler(const MethodHandler& handler) {
  if (!handlers_.emplace(std::string(handler.name), &handler).second) {
    return absl::AlreadyExistsError(absl::StrCat(wire::Absl(handler.name), " was added twice"));
  }
  // With the file of each request type, the broker can also show the payloads of events.
  AddFile(*handler.prototype->GetDescriptor()->file());
  return absl::OkStatus();
}

absl::Status MethodTable::AddWorkflow(const WorkflowDefinition& definition) {
  workflows_.Add(definition);
  const auto add = [this](const WorkflowDefinition::TypedMethod& rpc) {
    return AddHandler(refusing_handlers_.emplace_back(
        MethodHandler{.name = rpc.name, .prototype = rpc.prototype, .run = RefuseWithoutTurn}));
  };
  absl::Status status = add(definition.start);
  for (const WorkflowDefinition::TypedMethod& signal : definition.signals) status.Update(add(signal));
  return status;
}

absl::Status MethodTable::Add(const ServiceTable& service) {
  absl::Status added;
  for (const MethodHandler& handler : service.methods) added.Update(AddHandler(handler));
  for (const auto& definition : service.workflows) added.Update(AddWorkflow(*definition));
  if (!added.ok()) return added;
  if (service.name.empty()) return absl::OkStatus();
  const auto* descriptor =
      google::protobuf::DescriptorPool::generated_pool()->FindServiceByName(service.name);
  if (descriptor == nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("no service ", service.name, " is linked into this program"));
  }
  wire::HostedService& hosted = *schema_.add_services();
  hosted.set_name(service.name);
  hosted.set_version(service.version);
  AddFile(*descriptor->file());
  AddComments(
      service, *descriptor,
      *std::ranges::find(*files_.mutable_file(), descriptor->file()->name(), &pb::FileDescriptorProto::name));
  return absl::OkStatus();
}

void MethodTable::AddFile(const google::protobuf::FileDescriptor& file) {
  if (!known_files_.insert(&file).second) return;
  for (int i = 0; i < file.dependency_count(); ++i) AddFile(*file.dependency(i));
  file.CopyTo(files_.add_file());
}

absl::StatusOr<wire::Offer> MethodTable::MakeOffer(
    const std::map<std::string, RetryPolicy>& retries,
    const std::vector<std::pair<std::string, std::string>>& subscriptions) const {
  for (const auto& [name, policy] : retries) {
    if (!handlers_.contains(name)) {
      return absl::InvalidArgumentError(
          absl::StrCat("a retry policy is set for ", name, ", which is not hosted"));
    }
  }
  wire::Offer offer;
  offer.set_takes_streams(true);
  wire::Offer::Subscriptions& declared = *offer.mutable_subscriptions();
  for (const auto& [pattern, event] : subscriptions) {
    if (absl::Status valid = wire::CheckTopicPattern(pattern); !valid.ok()) return valid;
    if (!handlers_.contains(event)) {
      return absl::InvalidArgumentError(
          absl::StrCat("the subscription ", pattern, " has no handler for ", event));
    }
    wire::Subscription& subscription = *declared.add_all();
    subscription.set_pattern(pattern);
    subscription.set_method(event);
  }
  for (const auto& [name, handler] : handlers_) {
    wire::Offer::Method& method = *offer.add_methods();
    method.set_name(name);
    workflows_.Mark(method);
    method.set_bulk_messages(static_cast<uint32_t>(handler->bulk.max_messages));
    method.set_bulk_bytes(handler->bulk.max_bytes);
    if (const auto retry = retries.find(name); retry != retries.end())
      *method.mutable_retry() = ToWireRetry(retry->second);
  }
  *offer.mutable_schema() = schema_;
  offer.mutable_schema()->set_files(files_.SerializeAsString());
  return offer;
}

void MethodTable::Dispatch(const std::shared_ptr<Invocation>& invocation, StreamHandlers& streams) {
  if (invocation->turn() != nullptr) return workflows_.Dispatch(*invocation);
  const auto found = handlers_.find(invocation->method());
  if (found == handlers_.end()) return invocation->Finish(NotImplemented(invocation->method()));
  const MethodHandler& handler = *found->second;
  if (!StreamHandlers::CheckKind(*invocation, handler)) return;
  if (wire::StreamsRequests(invocation->messages()[0].streaming())) return streams.Start(invocation, handler);
  if (handler.bulk.max_messages > 0) invocation->ForbidState();
  for (int i = 0; i < invocation->messages().size(); ++i) {
    if (!invocation->DecodeRequest(*handler.prototype, invocation->payload(i))) return;
  }
  if (handler.run_stream) return streams.Start(invocation, handler);
  if (invocation->PassInterceptors())
    handler.run(*invocation, invocation->requests(), Obligation(invocation));
}

}  // namespace waybill::internal
