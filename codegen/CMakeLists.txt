# The plugin links only this half, since the rest of the build waits for it.
waybill_library(generator
  SOURCES call_rules.cc cpp_names.cc cpp_text.cc describe.cc generator.cc render.cc validation.cc workflow_rules.cc
  PUBLIC absl::status absl::statusor protobuf::libprotoc waybill::options_proto
  PRIVATE absl::algorithm_container absl::strings)

# The broker's core needs only this.
waybill_library(schema_limits SOURCES schema_limits.cc PUBLIC absl::status absl::strings protobuf::libprotobuf)

waybill_library(codegen
  SOURCES encoded_schema.cc generate.cc pending_files.cc provided_files.cc source_files.cc
          source_schema.cc
  PUBLIC waybill::generator waybill::schema_limits
  PRIVATE absl::strings waybill::wire_proto)

waybill_program(protoc-gen-waybill SOURCES plugin_main.cc LIBRARIES waybill::generator)
add_executable(waybill::protoc-gen-waybill ALIAS protoc-gen-waybill)

set_property(GLOBAL PROPERTY WAYBILL_PROTO_DIR ${PROJECT_SOURCE_DIR}/protos)
include(${PROJECT_SOURCE_DIR}/cmake/waybill_generate.cmake)
