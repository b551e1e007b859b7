// The generated code of streaming methods, as in templates.h.
#pragma once

namespace waybill::codegen::templates {

// NAME.waybill.h

inline constexpr char kStreamConstant[] =
    R"(  static constexpr ::waybill::StreamMethod<$Request$, $Response$, ::waybill::Streaming::$streaming$> $kMethod${
      "$wire_name$", ::waybill::Delivery::$delivery$, $key_of$$and_tenant_of$};
)";

inline constexpr char kStreamCallDeclaration[] = R"(
$comment$  // $guarantee$
  virtual $Stream$ $Method$(
      $request_parameter$const ::waybill::CallOptions& options = {}) const;
)";

inline constexpr char kStreamHandlerDeclaration[] = R"(
$comment$  // Streaming: it runs on a thread of its own, beside other handlers.
  virtual $StreamResult$ $Method$(
      ::waybill::Context& context, $handler_parameters$);
)";

// NAME.waybill.cc

inline constexpr char kStreamCallDefinition[] = R"(
$Stream$ $Service$Proxy::$Method$(
    $request_parameter$const ::waybill::CallOptions& options) const {
  return channel_.Open($Service$Methods::$kMethod$, $request_argument$options);
}
)";

inline constexpr char kStreamPostDefinition[] = R"(
::absl::StatusOr<::waybill::MessageId> $Service$ProxyPost::$Method$(
    const $Request$& request, const ::waybill::CallOptions& options) const {
  return channel_.Post($Service$Methods::$kMethod$, request, options);
}
)";

inline constexpr char kStreamRegistration[] =
    R"(  ::waybill::Service::ServeStream($Service$Methods::$kMethod$,
      [this](auto&... arguments) { return this->$Method$(arguments...); });
)";

inline constexpr char kStreamHandlerDefinition[] = R"(
$StreamResult$ $Service$Skeleton::$Method$(::waybill::Context&, $handler_types$) {
  return ::waybill::internal::NotImplemented($Service$Methods::$kMethod$.name);
}
)";

// NAME.waybill_mock.h

inline constexpr char kFakeStreamInclude[] = R"(#include "waybill/fake_stream.h"
)";

inline constexpr char kStreamCallMock[] = R"(  MOCK_METHOD(($Stream$), $Method$,
      ($request_parameter$const ::waybill::CallOptions& options), (const, override));
)";

}  // namespace waybill::codegen::templates
