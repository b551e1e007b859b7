#include "broker/gateways/endpoints/type_finder.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "rpc/client/gateway_api.h"
#include "view/protojson/parser.h"
#include "view/schema.h"

namespace waybill::endpoints {
namespace {

// Senders choose the names, so their number needs a bound.
constexpr size_t kMaxRememberedSearches = 4096;

bool Declares(const view::Schema& schema, const std::string& symbol) {
  return schema.pool().FindMessageTypeByName(symbol) != nullptr ||
         schema.pool().FindMethodByName(symbol) != nullptr;
}

// It has the types of waybill.Faults/OnFault.
std::shared_ptr<view::Schema> BuiltInSchema() {
  static const std::shared_ptr<view::Schema> schema = view::Schema::BuiltIn().value_or(nullptr);
  return schema;
}

}  // namespace

std::string MessageType::name() const { return std::string(descriptor->full_name()); }

std::optional<std::string> MessageType::ToJson(const std::string& payload) const {
  return schema->ToJson(*descriptor, payload);
}

absl::StatusOr<std::string> MessageType::FromJson(const view::JsonValue& json) const {
  const std::unique_ptr<google::protobuf::Message> message = schema->New(*descriptor);
  // A state that a newer release wrote keeps the fields that this schema lacks.
  const absl::Status parsed = view::protojson::ParseWithUnknownFields(json, *message);
  if (parsed.ok()) return gateway_api::EncodePayload(*message);
  return absl::InvalidArgumentError(absl::StrCat("not a valid ", name(), ": ", parsed.message()));
}

absl::StatusOr<std::unique_ptr<google::protobuf::Message>> MessageType::Decode(
    const std::string& payload) const {
  std::unique_ptr<google::protobuf::Message> message = schema->New(*descriptor);
  if (message->ParsePartialFromString(payload)) return message;
  return absl::InvalidArgumentError("not an encoded " + name());
}

std::optional<MessageType> TypeFinder::FindType(const std::string& address, const std::string& name) {
  const std::shared_ptr<view::Schema> schema = SchemaWith(address, name);
  const google::protobuf::Descriptor* type = schema ? schema->FindType(name) : nullptr;
  if (type == nullptr) return std::nullopt;
  return MessageType{schema, type};
}

std::optional<MethodTypes> TypeFinder::FindMethod(const std::string& address, const std::string& name) {
  const std::string symbol = absl::StrReplaceAll(name, {{"/", "."}});
  const std::shared_ptr<view::Schema> schema = SchemaWith(address, symbol);
  const google::protobuf::MethodDescriptor* found =
      schema ? schema->pool().FindMethodByName(symbol) : nullptr;
  if (found == nullptr) return std::nullopt;
  return MethodTypes{{schema, found->input_type()}, {schema, found->output_type()}, found};
}

bool TypeFinder::HasSchema(const std::string& application) {
  return Refresh() && catalog_->hosted.contains(application + "@" + catalog_->node);
}

bool TypeFinder::Refresh() {
  std::shared_ptr<const core::Catalog> latest = broker_.catalog();
  if (!latest || latest == catalog_) return catalog_ != nullptr;
  catalog_ = std::move(latest);
  found_.clear();
  auto earlier = std::exchange(decoded_, {});
  for (const auto& [address, encoded] : catalog_->hosted) decoded_.insert(earlier.extract(encoded));
  return true;
}

std::shared_ptr<view::Schema> TypeFinder::SchemaWith(const std::string& address, const std::string& symbol) {
  if (!Refresh()) return nullptr;
  if (found_.size() >= kMaxRememberedSearches) found_.clear();
  const auto [entry, is_new] = found_.try_emplace({address, symbol});
  if (is_new) entry->second = Search(address, symbol);
  return entry->second;
}

std::shared_ptr<view::Schema> TypeFinder::Search(const std::string& address, const std::string& symbol) {
  const std::string exact = absl::StrContains(address, '@') ? address : address + "@" + catalog_->node;
  const std::string on_any_node = exact.substr(0, exact.find('@') + 1);
  // Decoding is slow, and a schema whose bytes lack this cannot declare the symbol.
  const std::string last_word = symbol.substr(symbol.rfind('.') + 1);
  // The first prefix matches only an address of its length.
  for (const std::string& prefix : {exact, on_any_node, std::string()}) {
    for (auto next = catalog_->hosted.lower_bound(prefix);
         next != catalog_->hosted.end() && next->first.starts_with(prefix); ++next) {
      if (prefix == exact && next->first != exact) break;
      if (!absl::StrContains(next->second->files(), last_word)) continue;
      if (std::shared_ptr<view::Schema> schema = Decoded(next->second); schema && Declares(*schema, symbol))
        return schema;
    }
  }
  return BuiltInSchema();
}

std::shared_ptr<view::Schema> TypeFinder::Decoded(const EncodedSchema& encoded) {
  const auto [entry, is_new] = decoded_.try_emplace(encoded);
  if (is_new) entry->second = view::Schema::Hosted(*encoded).value_or(nullptr);
  return entry->second;
}

}  // namespace waybill::endpoints
