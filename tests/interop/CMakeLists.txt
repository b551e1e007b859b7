# Streams between stock gRPC in Python, C++, the command line and HTTP.
waybill_generate(interop_transfer_api PROTOS transfer.proto)
target_compile_options(interop_transfer_api PRIVATE -O0)

# The system's Python needs the system's protoc, even if Waybill is built with a newer one.
find_program(WAYBILL_SYSTEM_PROTOC protoc NO_CMAKE_PATH REQUIRED)
set(grpc ${PROJECT_SOURCE_DIR}/broker/gateways/grpc)
add_custom_command(
  OUTPUT transfer_pb2.py
  COMMAND ${WAYBILL_SYSTEM_PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${grpc} --python_out . transfer.proto
          reflection.proto
  DEPENDS transfer.proto ${grpc}/reflection.proto
  COMMENT "Compiling the messages of the interoperability tests"
  VERBATIM)

waybill_program(interop_server SOURCES cpp_server.cc transfer_pb2.py LIBRARIES interop_transfer_api)
waybill_program(interop_client SOURCES cpp_client.cc LIBRARIES interop_transfer_api)
target_compile_options(interop_server PRIVATE -O0)
target_compile_options(interop_client PRIVATE -O0)

add_test(NAME Interop COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/interop_test.py)
set_tests_properties(Interop PROPERTIES TIMEOUT 300 ENVIRONMENT
  "PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}:${PROJECT_SOURCE_DIR}/tests/deploys")
