#include "broker/gateways/grpc/reflection_resolver.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "google/protobuf/descriptor.pb.h"
#include "rpc/wire/names.h"

namespace waybill::plain_grpc {
namespace {

namespace pb = google::protobuf;
using Request = ReflectionResolver::Request;

const pb::FileDescriptor* FindIn(const pb::DescriptorPool& pool, const Request& request) {
  if (request.has_file_by_filename()) return pool.FindFileByName(request.file_by_filename());
  if (request.has_file_containing_symbol())
    return pool.FindFileContainingSymbol(request.file_containing_symbol());
  const auto& wanted = request.file_containing_extension();
  const pb::Descriptor* type = pool.FindMessageTypeByName(wanted.containing_type());
  if (type == nullptr) return nullptr;
  const pb::FieldDescriptor* extension = pool.FindExtensionByNumber(type, wanted.extension_number());
  return extension == nullptr ? nullptr : extension->file();
}

absl::Status NoFileFor(const Request& request, const ReflectionResolver::Schemas& schemas) {
  const std::string& symbol = request.file_containing_symbol();
  for (const auto& schema : schemas) {
    if (std::ranges::count(schema->services(), symbol) == 0) continue;
    return absl::NotFoundError(absl::StrCat("the broker knows only the name of ", symbol,
                                            ": its host gave no .proto file that the broker can read"));
  }
  const auto& extension = request.file_containing_extension();
  std::string what = absl::StrCat("extension ", extension.extension_number(), " of ",
                                  wire::Quoted(extension.containing_type()));
  if (request.has_file_by_filename()) what = "file " + wire::Quoted(request.file_by_filename());
  if (request.has_file_containing_symbol()) what = "symbol " + wire::Quoted(symbol);
  return absl::NotFoundError("no hosted service has the " + what);
}

// Whether the symbol is one of the schema's hosted services, or a method of one.
bool Hosts(const view::Schema& schema, const std::string& symbol) {
  return std::ranges::any_of(schema.services(), [&](const std::string& service) {
    return symbol == service || symbol.starts_with(service + ".");
  });
}

void AddWithImports(const pb::FileDescriptor& first, grpc::reflection::v1::FileDescriptorResponse& response) {
  std::set<const pb::FileDescriptor*> seen{&first};
  for (std::vector<const pb::FileDescriptor*> pending{&first}; !pending.empty();) {
    const pb::FileDescriptor& file = *pending.back();
    pending.pop_back();
    pb::FileDescriptorProto proto;
    file.CopyTo(&proto);
    file.CopyJsonNameTo(&proto);
    file.CopySourceCodeInfoTo(&proto);
    response.add_file_descriptor_proto(proto.SerializeAsString());
    for (int i = 0; i < file.dependency_count(); ++i) {
      if (seen.insert(file.dependency(i)).second) pending.push_back(file.dependency(i));
    }
  }
}

}  // namespace

ReflectionResolver::Response ReflectionResolver::Answer(const Request& request) {
  Response response;
  response.set_valid_host(request.host());
  *response.mutable_original_request() = request;
  if (const absl::Status filled = Fill(request, response); !filled.ok()) {
    response.mutable_error_response()->set_error_code(static_cast<int>(filled.code()));
    response.mutable_error_response()->set_error_message(std::string(filled.message()));
  }
  return response;
}

absl::Status ReflectionResolver::Fill(const Request& request, Response& response) {
  switch (request.message_request_case()) {
    case Request::MESSAGE_REQUEST_NOT_SET:
      return absl::UnimplementedError("the request asks nothing that this broker knows how to answer");
    case Request::kListServices:
      ListServices(response);
      return absl::OkStatus();
    case Request::kAllExtensionNumbersOfType:
      return ListExtensions(request.all_extension_numbers_of_type(), response);
    default:
      const pb::FileDescriptor* file = FindFile(request);
      if (file == nullptr) return NoFileFor(request, schemas_);
      AddWithImports(*file, *response.mutable_file_descriptor_response());
      return absl::OkStatus();
  }
}

void ReflectionResolver::ListServices(Response& response) const {
  std::set<std::string> names;
  for (const auto& schema : schemas_) names.insert(schema->services().begin(), schema->services().end());
  for (const std::string& name : names)
    response.mutable_list_services_response()->add_service()->set_name(name);
}

absl::Status ReflectionResolver::ListExtensions(const std::string& type, Response& response) const {
  bool is_known = false;
  std::vector<const pb::FieldDescriptor*> extensions;
  for (const auto& schema : schemas_) {
    const pb::Descriptor* extended = schema->FindType(type);
    if (extended == nullptr) continue;
    is_known = true;
    schema->pool().FindAllExtensions(extended, &extensions);
  }
  if (!is_known) return absl::NotFoundError("no hosted service has the type " + wire::Quoted(type));
  std::set<int> numbers;
  for (const pb::FieldDescriptor* extension : extensions) numbers.insert(extension->number());
  auto& list = *response.mutable_all_extension_numbers_response();
  list.set_base_type_name(type);
  list.mutable_extension_number()->Add(numbers.begin(), numbers.end());
  return absl::OkStatus();
}

// A service's file comes from its host if that has it, and only else from an application that imports it.
const pb::FileDescriptor* ReflectionResolver::FindFile(const Request& request) {
  const auto has_file = [&](const auto& schema) { return FindIn(schema->pool(), request) != nullptr; };
  auto found = std::ranges::find_if(schemas_, [&](const auto& schema) {
    return Hosts(*schema, request.file_containing_symbol()) && has_file(schema);
  });
  if (found == schemas_.end()) found = std::ranges::find_if(schemas_, has_file);
  if (found == schemas_.end()) return nullptr;
  std::rotate(schemas_.begin(), found, found + 1);
  return FindIn(schemas_.front()->pool(), request);
}

}  // namespace waybill::plain_grpc
