#include "codegen/describe.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "codegen/cpp_names.h"
#include "codegen/validation.h"
#include "codegen/workflow_rules.h"
#include "google/protobuf/compiler/cpp/names.h"
#include "waybill/options.pb.h"

namespace waybill::codegen {
namespace {

namespace pb = google::protobuf;
namespace cpp = google::protobuf::compiler::cpp;

constexpr uint32_t kMaxBulkMessages = 10'000;

template <typename Descriptor>
std::string CommentOf(const Descriptor& descriptor) {
  pb::SourceLocation location;
  if (!descriptor.GetSourceLocation(&location)) return "";
  return location.leading_comments + location.trailing_comments;
}

std::optional<model::Key> DescribeKey(const pb::FieldDescriptor* field) {
  if (field == nullptr) return std::nullopt;
  return model::Key{.accessor = cpp::FieldName(field),
                    .integer = field->cpp_type() != pb::FieldDescriptor::CPPTYPE_STRING,
                    .optional = field->has_presence(),
                    .deprecated = field->options().deprecated()};
}

absl::StatusOr<std::optional<model::Bulk>> DescribeBulk(const pb::MethodDescriptor& method, bool one_way) {
  const MethodRules& rules = method.options().GetExtension(waybill::method);
  if (!rules.has_bulk() || IsStreaming(method)) return std::nullopt;
  if (!one_way) {
    return absl::InvalidArgumentError(absl::StrCat("rpc ", method.full_name(), " is bulk but returns ",
                                                   method.output_type()->full_name(),
                                                   "; a bulk method must return google.protobuf.Empty"));
  }
  if (rules.bulk().max_messages() > kMaxBulkMessages) {
    return absl::InvalidArgumentError(absl::StrCat("rpc ", method.full_name(),
                                                   " has bulk.max_messages = ", rules.bulk().max_messages(),
                                                   "; the most is ", kMaxBulkMessages));
  }
  return model::Bulk{.max_messages = rules.bulk().max_messages(), .max_bytes = rules.bulk().max_bytes()};
}

absl::StatusOr<model::Method> DescribeMethod(const pb::MethodDescriptor& method) {
  const absl::StatusOr<CallRules> rules = CallRulesOf(method);
  if (!rules.ok()) return rules.status();
  const absl::StatusOr<std::optional<model::Bulk>> bulk = DescribeBulk(method, rules->one_way);
  if (!bulk.ok()) return bulk.status();
  return model::Method{.wire_name = absl::StrCat(method.service()->full_name(), "/", method.name()),
                       .function = FunctionName(method.name()),
                       .constant = ConstantName(method.name()),
                       .request = cpp::QualifiedClassName(method.input_type()),
                       .response = cpp::QualifiedClassName(method.output_type()),
                       .comment = CommentOf(method),
                       .delivery = rules->delivery,
                       .one_way = rules->one_way,
                       .key = DescribeKey(rules->key_field),
                       .tenant = DescribeKey(rules->tenant_field),
                       .bulk = *bulk,
                       .streaming = rules->streaming,
                       .workflow = rules->workflow,
                       .signal_of = rules->signal ? ConstantName(WorkflowOfSignal(method)->name()) : ""};
}

bool HasIgnoredOption(const pb::MethodDescriptor& streaming) {
  const MethodRules& rules = streaming.options().GetExtension(waybill::method);
  const bool is_stored = rules.delivery() == DeliveryRule::PERSISTENT && !streaming.client_streaming();
  return rules.has_bulk() || (rules.delivery() != DeliveryRule::DEFAULT &&
                              rules.delivery() != DeliveryRule::DIRECT && !is_stored);
}

// What is wrong with a streaming method is only a warning, since release 0.1 accepted its file.
void AddStreamingMethod(const pb::MethodDescriptor& rpc, const absl::Status& names, model::Service& service,
                        std::vector<std::string>& warnings) {
  const std::string warning = absl::StrCat(rpc.file()->name(), ": warning: rpc ", rpc.full_name());
  absl::StatusOr<model::Method> described = names.ok() ? DescribeMethod(rpc) : names;
  if (!described.ok())
    return warnings.push_back(absl::StrCat(warning, " is left out: ", described.status().message()));
  if (HasIgnoredOption(rpc)) {
    warnings.push_back(warning +
                       " streams, so it is never bulk or transient, and is persistent only if it "
                       "takes one request; its option is ignored");
  }
  service.methods.push_back(*std::move(described));
}

absl::StatusOr<model::Service> DescribeService(const pb::ServiceDescriptor& service,
                                               std::vector<std::string>& warnings) {
  model::Service described{.name = std::string(service.name()),
                           .full_name = std::string(service.full_name()),
                           .version = service.options().GetExtension(waybill::service).version(),
                           .comment = CommentOf(service),
                           .methods = {}};
  const std::vector<absl::Status> names = CheckStreamingNames(service);
  for (int i = 0; i < service.method_count(); ++i) {
    const pb::MethodDescriptor& rpc = *service.method(i);
    if (absl::Status usable = CheckWorkflowOptions(rpc); !usable.ok()) return usable;
    if (IsStreaming(rpc)) {
      AddStreamingMethod(rpc, names[i], described, warnings);
      continue;
    }
    absl::StatusOr<model::Method> method = DescribeMethod(rpc);
    if (!method.ok()) return method.status();
    described.methods.push_back(*std::move(method));
  }
  return described;
}

bool HasTypes(const pb::FileDescriptor& file) {
  return file.message_type_count() + file.enum_type_count() + file.extension_count() > 0;
}

std::string InnerStd(const pb::FileDescriptor& file, const std::string& cpp_namespace) {
  if (!HasTypes(file)) return "";
  const size_t at = (cpp_namespace + "::").rfind("::std::");
  return at == std::string::npos ? "" : cpp_namespace.substr(0, at) + "::std";
}

}  // namespace

absl::StatusOr<model::File> Describe(const pb::FileDescriptor& file) {
  model::File described;
  described.name = file.name();
  described.stem = cpp::StripProto(file.name());
  described.cpp_namespace = absl::StrReplaceAll(file.package(), {{".", "::"}});
  described.descriptor_table = DescriptorTableName(file.name());
  described.inner_std = InnerStd(file, described.cpp_namespace);
  if (!HasTypes(file) && file.service_count() + file.dependency_count() == 0) {
    // protoc reads a file that starts with a comment, and whose lines end in CR alone, as one comment.
    described.warnings.push_back(described.name +
                                 ": warning: declares nothing; lines must end in LF or CRLF");
  }
  for (int i = 0; i < file.service_count(); ++i) {
    absl::StatusOr<model::Service> service = DescribeService(*file.service(i), described.warnings);
    if (!service.ok()) return service.status();
    described.services.push_back(*std::move(service));
  }
  return described;
}

}  // namespace waybill::codegen
