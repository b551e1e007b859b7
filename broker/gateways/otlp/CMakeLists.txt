find_package(CURL 7.87 REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(stem ${generated}/broker/gateways/otlp/otlp)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
  OUTPUT ${stem}.pb.cc ${stem}.pb.h
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${generated} broker/gateways/otlp/otlp.proto
  DEPENDS otlp.proto protobuf::protoc
  COMMENT "Compiling broker/gateways/otlp/otlp.proto"
  VERBATIM)
set_source_files_properties(${stem}.pb.cc PROPERTIES COMPILE_OPTIONS -w)

waybill_library(otlp
  SOURCES collector_client.cc encoding.cc span_exporter.cc ${stem}.pb.cc
  PUBLIC waybill::metrics
  PRIVATE CURL::libcurl Threads::Threads)
target_include_directories(waybill_otlp SYSTEM PRIVATE ${generated})
target_compile_definitions(waybill_otlp PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")
