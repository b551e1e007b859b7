#include "broker/core/partitions/partitions.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "broker/core/partitions/partition_marks.h"
#include "broker/core/partitions/partitioned_application.h"
#include "rpc/wire/names.h"
#include "rpc/wire/topics.h"

namespace waybill::core {
namespace {

absl::Status NotPartitionedHere(const std::string& application, const std::string& node) {
  return absl::FailedPreconditionError(
      absl::StrCat("application ", wire::Quoted(application), " is not partitioned on node \"", node, "\""));
}

}  // namespace

Partitions::Partitions(const PartitionDeps& deps, const records::StartupState& saved) : deps_(deps) {
  deps.network.Subscribe(*this);
  for (const auto& [name, record] : saved.partitions)
    applications_[name] =
        std::make_unique<PartitionedApplication>(deps_, name, call_handler_, saved, /*may_have_sent=*/true);
  ApplySettings(/*may_have_sent=*/!saved.adverts.empty());
}

Partitions::~Partitions() = default;

PartitionedApplication* Partitions::Find(std::string_view application) const {
  const auto found = applications_.find(application);
  return found == applications_.end() || !found->second->is_partitioned() ? nullptr : found->second.get();
}

std::vector<PartitionedApplication*> Partitions::All() const {
  std::vector<PartitionedApplication*> all;
  for (const auto& [name, application] : applications_) {
    if (application->is_partitioned()) all.push_back(application.get());
  }
  return all;
}

void Partitions::ApplySettings(bool may_have_sent) {
  std::map<std::string_view, const admin::ApplicationSettings*> declared;
  for (const admin::ApplicationSettings& settings : deps_.settings.applications) {
    if (settings.partitions() == 0 || settings.nodes().empty()) continue;
    declared[settings.name()] = &settings;
    if (std::unique_ptr<PartitionedApplication>& application = applications_[settings.name()]; !application)
      application = std::make_unique<PartitionedApplication>(deps_, settings.name(), call_handler_,
                                                             records::StartupState(), may_have_sent);
  }
  for (const auto& [name, application] : applications_) application->SetDeclared(declared[name]);
}

void Partitions::OnProfileReceived(const std::string& node) {
  for (const auto& [name, application] : applications_) application->OnProfileReceived(node);
}

bool Partitions::SendChangedState() {
  bool has_sent = false;
  for (const auto& [name, application] : applications_) has_sent |= application->sender().SendChangedState();
  return has_sent;
}

void Partitions::NoteWrites() {
  for (const auto& [name, application] : applications_) application->sender().NoteWrites();
}

std::optional<Partitions::Target> Partitions::TargetOf(const std::string& application,
                                                       const std::string& node,
                                                       const wire::Message& message) const {
  PartitionedApplication* found = Find(application);
  if (found == nullptr) return std::nullopt;
  const PartitionContext& context = found->context();
  if (const std::optional<uint32_t> number = PartitionOf(message, std::max(context.count(), 1)))
    return Target{context.has_map() ? context.partition(*number).send_to() : context.declared->nodes(0),
                  true};
  const bool names_node =
      message.routed() || !message.topic().empty() || message.destination().find('@') != std::string::npos;
  if (names_node) return std::nullopt;
  std::string any = found->AnyNode();
  return any == node ? std::nullopt : std::optional(Target{std::move(any)});
}

absl::Status Partitions::CheckRoom(const std::string& application, const wire::Message& message) const {
  return Find(application)->router().CheckRoom(message);
}

void Partitions::Send(const std::string& application, wire::Message&& envelope, Payload& payload) const {
  if (envelope.routed()) envelope.set_destination(absl::StrCat(application, "@", deps_.settings.node));
  Find(application)->router().Send(std::move(envelope), payload);
}

std::string Partitions::AddressCall(const std::string& application, wire::Message& call) const {
  return Find(application)->calls().Address(call);
}

void Partitions::HoldCall(const std::string& application, const CallKey& caller, wire::Message&& call) const {
  Find(application)->calls().Hold(caller, std::move(call));
}

// A marked message waits on its link until this node has the map.
std::optional<bool> Partitions::HasRoomFor(const std::string& application,
                                           const wire::Message& message) const {
  if (PartitionedApplication* found = Find(application)) return found->router().HasRoomFor(message);
  return message.has_partition() ? std::optional(application == wire::kBrokerName) : std::nullopt;
}

absl::Status Partitions::OnArrival(const std::string& application, wire::Message& envelope,
                                   Payload& payload) const {
  if (envelope.partition().control()) return OnControl(envelope, payload);
  PartitionedApplication* found = Find(application);
  if (found == nullptr || !PartitionOf(envelope, 1))
    return NotPartitionedHere(application, deps_.settings.node);
  return found->router().OnArrival(envelope, payload);
}

absl::Status Partitions::OnControl(const wire::Message& envelope, const Payload& payload) const {
  Control control;
  if (!ParseControl(envelope, std::string(payload.bytes()), control))
    return absl::InvalidArgumentError("the message is marked as a broker's, but is not one");
  PartitionedApplication* found = Find(control.application());
  // Any other is sent again.
  if ((control.has_part() || control.has_sync()) && (found == nullptr || !found->context().has_map()))
    return NotPartitionedHere(control.application(), deps_.settings.node);
  return found == nullptr ? absl::OkStatus() : found->OnControl(control, envelope.id().node());
}

void Partitions::AddressUndo(wire::Message& undo) const {
  const std::string origin = undo.undo().request().node();
  if (origin == undo.id().node()) return;
  if (Find(undo.source()) == nullptr || !deps_.network.routing_table().CheckKnown(origin).ok())
    return undo.mutable_undo()->mutable_request()->set_node(undo.id().node());
  undo.mutable_id()->set_node(origin);
  if (undo.routed()) return;
  AddMark(undo);
  undo.mutable_partition()->set_relay_to(undo.destination());
  undo.set_destination(absl::StrCat(wire::kBrokerName, "@", origin));
}

}  // namespace waybill::core
