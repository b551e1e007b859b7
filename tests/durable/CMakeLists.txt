# Durable reply streams and watches.
waybill_generate(durable_jobs_api PROTOS jobs.proto)
target_compile_options(durable_jobs_api PRIVATE -O0)

waybill_test(durable_test
  SOURCES stream_test.cc watch_test.cc
  LIBRARIES durable_jobs_api waybill::records waybill::rocksdb_store waybill::test_support waybill::testing)
add_dependencies(durable_test waybill)

# The system's Python needs the system's protoc, even if Waybill is built with a newer one.
find_program(WAYBILL_SYSTEM_PROTOC protoc NO_CMAKE_PATH REQUIRED)
add_custom_command(
  OUTPUT jobs_pb2.py
  COMMAND ${WAYBILL_SYSTEM_PROTOC} -I ${CMAKE_CURRENT_SOURCE_DIR} -I ${PROJECT_SOURCE_DIR}/protos --python_out .
          jobs.proto waybill/options.proto
  DEPENDS jobs.proto ${PROJECT_SOURCE_DIR}/protos/waybill/options.proto
  COMMENT "Compiling the messages of the durable streams' tests"
  VERBATIM)
waybill_program(job_server SOURCES job_server.cc jobs_pb2.py LIBRARIES durable_jobs_api)
target_compile_options(job_server PRIVATE -O0)

add_test(NAME DurableProcesses COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/processes_test.py)
set_tests_properties(DurableProcesses PROPERTIES TIMEOUT 300 ENVIRONMENT
  "PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR}:${PROJECT_SOURCE_DIR}/tests/deploys")
