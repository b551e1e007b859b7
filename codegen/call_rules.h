// What a schema says about how a method is called. Generated proxies and dynamic callers both follow it.
#pragma once

#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace google::protobuf {
class Descriptor;
class FieldDescriptor;
class Message;
class MethodDescriptor;
}  // namespace google::protobuf

namespace waybill::codegen {

// A copy of waybill::Delivery. The client library cannot be used here, because the generator builds it.
enum class Delivery : uint8_t { kPersistent, kTransient, kDirect };
// The same for waybill::Streaming, with the same values.
enum class Streaming : uint8_t { kNone, kServer, kClient, kTwoWay };

struct CallRules {
  // From the method's option, else the service's, else the return type.
  Delivery delivery = Delivery::kDirect;
  // Whether the method returns exactly google.protobuf.Empty.
  bool one_way = false;
  // Null if the request has no key.
  const google::protobuf::FieldDescriptor* key_field = nullptr;
  // Null if it has no tenant.
  const google::protobuf::FieldDescriptor* tenant_field = nullptr;
  // Whether the method starts a workflow, or is a signal to one. Both are persistent.
  bool workflow = false;
  bool signal = false;
  // A streaming method is never one-way. It is direct, unless it streams only replies and its own option says
  // persistent. If the caller streams, there is no key or tenant field; a direct call ignores the key field.
  Streaming streaming = Streaming::kNone;
};

// INVALID_ARGUMENT if an option is unusable. The method may belong to any pool.
absl::StatusOr<CallRules> CallRulesOf(const google::protobuf::MethodDescriptor& method);

// The field marked (waybill.field).key, or null. INVALID_ARGUMENT if it cannot be a key, or there are two.
absl::StatusOr<const google::protobuf::FieldDescriptor*> KeyFieldOf(
    const google::protobuf::Descriptor& message);

// The key that a generated proxy would send with `request`, which has the method's own request type.
// An integer is written in decimal. Empty, which means no key, also for an optional field that is not set.
std::string KeyOf(const google::protobuf::Message& request, const CallRules& rules);

// INVALID_ARGUMENT, which names the key field, if a workflow's start or signal would go without a key.
absl::Status CheckRunKey(const CallRules& rules, const std::string& key);

// The same as KeyFieldOf() and KeyOf() for (waybill.field).tenant.
absl::StatusOr<const google::protobuf::FieldDescriptor*> TenantFieldOf(
    const google::protobuf::Descriptor& message);
std::string TenantOf(const google::protobuf::Message& request, const CallRules& rules);

}  // namespace waybill::codegen
