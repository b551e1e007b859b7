// The generated code for workflows and signals, written as in templates.h.
#pragma once

namespace waybill::codegen::templates {

inline constexpr char kWorkflowInclude[] = R"(#include "waybill/workflow.h"
)";

inline constexpr char kSignalConstant[] = R"(  static constexpr ::waybill::SignalMethod<$Request$> $kMethod${
      {"$wire_name$", ::waybill::Delivery::$delivery$, $key_of$$and_tenant_of$}};
)";

inline constexpr char kWorkflowDeclaration[] = R"(
$comment$  // Workflow: a coroutine that survives crashes and deploys, with one run for each key.
  virtual ::waybill::Task<$Response$> $Method$(::waybill::Workflow& flow, $Request$ request);
)";

inline constexpr char kWorkflowRegistration[] =
    R"(  ::waybill::Service::ServeWorkflow(::waybill::internal::DefineWorkflow($Service$Methods::$kMethod$,
      [this](auto& flow, auto request) { return this->$Method$(flow, ::std::move(request)); }$signals$));
)";

inline constexpr char kWorkflowDefinition[] = R"(
::waybill::Task<$Response$> $Service$Skeleton::$Method$(::waybill::Workflow&, $Request$) {
  co_return ::waybill::internal::NotImplemented($Service$Methods::$kMethod$.name);
}
)";

}  // namespace waybill::codegen::templates
