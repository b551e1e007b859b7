waybill_generate(source_api PROTOS source.proto)

set(stubs ${CMAKE_CURRENT_BINARY_DIR}/source.grpc.pb)
add_custom_command(
  OUTPUT ${stubs}.cc ${stubs}.h
  COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --grpc_out ${CMAKE_CURRENT_BINARY_DIR}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> source.proto
  DEPENDS source.proto
  VERBATIM)
add_library(source_stubs STATIC ${stubs}.cc)
target_include_directories(source_stubs SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(source_stubs PUBLIC gRPC::grpc++ source_api)

waybill_program(streams_bench
  SOURCES main.cc plain_grpc.cc
  LIBRARIES absl::str_format source_stubs waybill::test_support)
add_dependencies(streams_bench waybill)
