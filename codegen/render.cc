#include "codegen/render.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "codegen/cpp_text.h"
#include "codegen/stream_templates.h"
#include "codegen/templates.h"
#include "codegen/workflow_templates.h"

namespace waybill::codegen {
namespace {

using Variables = std::map<std::string, std::string>;

// Substitutes in one pass, so a "$name$" in a schema's comment stays as it is.
std::string Substitute(const char* text, const Variables& variables) {
  return absl::StrReplaceAll(text, variables);
}

const char* Enumerator(Delivery delivery) {
  if (delivery == Delivery::kDirect) return "kDirect";
  return delivery == Delivery::kPersistent ? "kPersistent" : "kTransient";
}

// A posted call is always queued: a direct method goes as persistent.
const char* PostGuarantee(Delivery delivery) {
  return delivery == Delivery::kTransient
             ? "Transient: OK means that the call is queued in the broker's memory."
             : "Persistent: OK means that the first broker has the call on disk.";
}

const char* CallGuarantee(const model::Method& method) {
  if (method.delivery == Delivery::kDirect) {
    return "Direct: OK means that the handler ran and succeeded. Fails at once if no instance runs.";
  }
  if (method.one_way) return PostGuarantee(method.delivery);
  return method.delivery == Delivery::kPersistent
             ? "Persistent: OK means that the handler ran and succeeded. Until then the call waits on disk."
             : "Transient: OK means that the handler ran and succeeded. Until then the call waits in memory.";
}

std::string KeyExpression(const model::Key& key) {
  std::string value = absl::StrCat("request.", key.accessor, "()");
  // A string field's accessor may also return a view or a cord.
  value = absl::StrCat(key.integer ? "::std::to_string(" : "::std::string(", value, ")");
  return key.optional ? absl::StrCat("request.has_", key.accessor, "() ? ", value, " : ::std::string()")
                      : value;
}

std::string BulkLimits(const model::Bulk& bulk) {
  std::vector<std::string> limits;
  if (bulk.max_messages != 0) limits.push_back(absl::StrCat(".max_messages = ", bulk.max_messages));
  if (bulk.max_bytes != 0) limits.push_back(absl::StrCat(".max_bytes = ", bulk.max_bytes));
  return absl::StrJoin(limits, ", ");
}

std::string CommentEntry(const std::string& name, const std::string& comment) {
  return comment.empty()
             ? ""
             : Substitute(templates::kDocument, {{"$name$", name}, {"$text$", StringLiteral(comment)}});
}

// Further arguments of a workflow's registration.
std::string SignalArguments(const model::Service& service, const model::Method& workflow) {
  std::string arguments;
  for (const model::Method& signal : service.methods) {
    if (signal.signal_of == workflow.constant)
      absl::StrAppend(&arguments, ",\n      ", service.name, "Methods::", signal.constant);
  }
  return arguments;
}

struct HandlerTemplates {
  const char* declaration;
  const char* definition;
  const char* registration;
};

HandlerTemplates HandlerTemplatesOf(const model::Method& method) {
  if (!method.signal_of.empty()) return {"", "", ""};
  if (method.workflow)
    return {templates::kWorkflowDeclaration, templates::kWorkflowDefinition,
            templates::kWorkflowRegistration};
  if (method.bulk)
    return {templates::kBulkHandlerDeclaration, templates::kBulkHandlerDefinition,
            templates::kBulkRegistration};
  return {templates::kHandlerDeclaration, templates::kHandlerDefinition, templates::kRegistration};
}

Variables MethodVariables(const model::Service& service, const model::Method& method) {
  return {{"$Service$", service.name},
          {"$Method$", method.function},
          {"$kMethod$", method.constant},
          {"$wire_name$", method.wire_name},
          {"$Request$", method.request},
          {"$Response$", method.response},
          {"$Result$", method.one_way ? "::absl::Status" : "::absl::StatusOr<" + method.response + ">"},
          {"$delivery$", Enumerator(method.delivery)},
          {"$comment$", Comment(method.comment, "  ")},
          {"$guarantee$", CallGuarantee(method)},
          {"$post_guarantee$", PostGuarantee(method.delivery)},
          {"$key_of$", method.key ? "KeyOf" + method.constant.substr(1) : "nullptr"},
          {"$key$", method.key ? KeyExpression(*method.key) : ""},
          {"$tenant_of$", "TenantOf" + method.constant.substr(1)},
          {"$and_tenant_of$", method.tenant ? ", TenantOf" + method.constant.substr(1) : ""},
          {"$tenant$", method.tenant ? KeyExpression(*method.tenant) : ""},
          {"$signals$", method.workflow ? SignalArguments(service, method) : ""},
          {"$limits$", method.bulk ? BulkLimits(*method.bulk) : ""}};
}

const char* StreamGuarantee(const model::Method& method) {
  return method.delivery == Delivery::kDirect
             ? "Direct: fails at once if no instance runs. Only the options' timeout sets a deadline."
             : "Persistent: the call waits on disk, and its replies are stored.";
}

// Adds the variables that the templates of streaming methods need.
void AddStreamVariables(const model::Method& method, Variables& variables) {
  const bool one_request = method.streaming == Streaming::kServer;
  const bool one_reply = method.streaming == Streaming::kClient;
  const std::string both = absl::StrCat("<", method.request, ", ", method.response, ">");
  const std::string input =
      one_request ? "const " + method.request + "&" : "::waybill::StreamReader<" + method.request + ">&";
  const std::string output = one_reply ? "" : ", ::waybill::StreamWriter<" + method.response + ">&";
  variables["$guarantee$"] = StreamGuarantee(method);
  variables["$streaming$"] = one_request ? "kServer" : one_reply ? "kClient" : "kTwoWay";
  variables["$Stream$"] = one_request
                              ? "::waybill::ReplyStream<" + method.response + ">"
                              : (one_reply ? "::waybill::RequestStream" : "::waybill::TwoWayStream") + both;
  variables["$StreamResult$"] = one_reply ? "::waybill::ResultOf<" + method.response + ">" : "::absl::Status";
  variables["$request_parameter$"] = one_request ? input + " request, " : "";
  variables["$request_argument$"] = one_request ? "request, " : "";
  variables["$handler_types$"] = input + output;
  variables["$handler_parameters$"] =
      absl::StrCat(input, one_request ? " request" : " requests", output, one_reply ? "" : " replies");
}

// The same as AddMethod(), for what differs in a streaming method.
template <typename Add>
void AddStreamingParts(const model::Method& method, Add add) {
  add("$constants$", templates::kStreamConstant);
  add("$call_declarations$", templates::kStreamCallDeclaration);
  add("$call_definitions$", templates::kStreamCallDefinition);
  add("$handler_declarations$", templates::kStreamHandlerDeclaration);
  add("$handler_definitions$", templates::kStreamHandlerDefinition);
  add("$registrations$", templates::kStreamRegistration);
  add("$call_mocks$", templates::kStreamCallMock);
  if (method.streaming != Streaming::kServer) return;
  add("$post_declarations$", templates::kPostDeclaration);
  add("$call_definitions$", templates::kStreamPostDefinition);
  add("$post_mocks$", templates::kPostMock);
}

// Appends one method's lines to each of its service's list variables.
void AddMethod(const model::Service& service, const model::Method& method, Variables& lists) {
  Variables variables = MethodVariables(service, method);
  if (method.streaming != Streaming::kNone) AddStreamVariables(method, variables);
  const auto add = [&](const char* list, const char* text) { lists[list] += Substitute(text, variables); };
  add("$key_declarations$", method.key ? templates::kKeyDeclaration : "");
  add("$key_definitions$", method.key ? templates::kKeyDefinition : "");
  add("$key_declarations$", method.tenant ? templates::kTenantDeclaration : "");
  add("$key_definitions$", method.tenant ? templates::kTenantDefinition : "");
  lists["$documents$"] +=
      CommentEntry(method.wire_name.substr(method.wire_name.find('/') + 1), method.comment);
  if (method.streaming != Streaming::kNone) return AddStreamingParts(method, add);
  add("$constants$", method.signal_of.empty() ? templates::kConstant : templates::kSignalConstant);
  add("$call_declarations$", templates::kCallDeclaration);
  add("$post_declarations$", templates::kPostDeclaration);
  add("$async_declarations$", templates::kAsyncDeclaration);
  add("$call_definitions$", templates::kCallDefinitions);
  const HandlerTemplates handler = HandlerTemplatesOf(method);
  add("$handler_declarations$", handler.declaration);
  add("$handler_definitions$", handler.definition);
  add("$registrations$", handler.registration);
  add("$call_mocks$", templates::kCallMock);
  add("$post_mocks$", templates::kPostMock);
  add("$async_mocks$", templates::kAsyncMock);
}

Variables ServiceVariables(const model::File& file, const model::Service& service) {
  const std::string comment = Comment(service.comment, "");
  Variables variables = {{"$Service$", service.name},
                         {"$full_name$", service.full_name},
                         {"$version$", StringLiteral(service.version)},
                         {"$documents$", CommentEntry("", service.comment)},
                         {"$descriptor_table$", file.descriptor_table},
                         {"$comment$", comment.empty() ? "" : comment + "//\n"}};
  for (const char* list :
       {"$key_declarations$", "$key_definitions$", "$constants$", "$call_declarations$",
        "$post_declarations$", "$async_declarations$", "$call_definitions$", "$handler_declarations$",
        "$handler_definitions$", "$registrations$", "$call_mocks$", "$post_mocks$", "$async_mocks$"}) {
    variables[list] = "";
  }
  for (const model::Method& method : service.methods) AddMethod(service, method, variables);
  return variables;
}

bool HasDeprecatedKey(const model::Service& service) {
  return std::ranges::any_of(service.methods, [](const auto& rpc) {
    return (rpc.key && rpc.key->deprecated) || (rpc.tenant && rpc.tenant->deprecated);
  });
}

bool HasWorkflow(const model::Service& service) {
  return std::ranges::any_of(service.methods, &model::Method::workflow);
}

bool HasStream(const model::Service& service) {
  return std::ranges::any_of(service.methods,
                             [](const auto& rpc) { return rpc.streaming != Streaming::kNone; });
}

std::string Render(const model::File& file, const char* file_template, const char* service_template) {
  std::string body;
  for (const model::Service& service : file.services)
    body += Substitute(service_template, ServiceVariables(file, service));
  if (!body.empty() && !file.cpp_namespace.empty()) {
    body = Substitute(templates::kNamespace, {{"$namespace$", file.cpp_namespace}, {"$body$", body}});
  }
  const bool deprecated = std::ranges::any_of(file.services, HasDeprecatedKey);
  const bool has_workflow = std::ranges::any_of(file.services, HasWorkflow);
  const bool has_stream = std::ranges::any_of(file.services, HasStream);
  return Substitute(file_template,
                    {{"$file$", file.name},
                     {"$workflow_include$", has_workflow ? templates::kWorkflowInclude : ""},
                     {"$fake_stream_include$", has_stream ? templates::kFakeStreamInclude : ""},
                     {"$stem$", file.stem},
                     {"$pragmas$", deprecated ? templates::kAllowDeprecatedKey : ""},
                     {"$body$", body}});
}

}  // namespace

std::string RenderHeader(const model::File& file) {
  return Render(file, templates::kHeader, templates::kServiceDeclaration);
}

std::string RenderSource(const model::File& file) {
  return Render(file, templates::kSource, templates::kServiceDefinition);
}

std::string RenderMocks(const model::File& file) {
  return Render(file, templates::kMockHeader, templates::kServiceMock);
}

std::string RenderStdUsingDirective(const model::File& file) {
  return Substitute(templates::kStdUsingDirective, {{"$inner_std$", file.inner_std}});
}

}  // namespace waybill::codegen
