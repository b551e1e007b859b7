# The servers are in Python, so that the other side of each protocol is not Waybill's code.
set(messages ${CMAKE_CURRENT_BINARY_DIR}/python)
file(MAKE_DIRECTORY ${messages})
set(folders ${PROJECT_SOURCE_DIR}/samples/mail ${PROJECT_SOURCE_DIR}/protos ${PROJECT_SOURCE_DIR}/broker/gateways/grpc)
set(protos ${PROJECT_SOURCE_DIR}/samples/mail/mail.proto ${PROJECT_SOURCE_DIR}/protos/waybill/options.proto
           ${PROJECT_SOURCE_DIR}/broker/gateways/grpc/reflection.proto ${PROJECT_SOURCE_DIR}/broker/gateways/grpc/details.proto)
list(TRANSFORM folders PREPEND -I)
# The system's Python needs the system's protoc, even if Waybill is built with a newer one.
find_program(WAYBILL_SYSTEM_PROTOC protoc NO_CMAKE_PATH REQUIRED)
add_custom_command(
  OUTPUT ${messages}/mail_pb2.py
  COMMAND ${WAYBILL_SYSTEM_PROTOC} ${folders} --python_out ${messages} ${protos}
  DEPENDS ${protos}
  COMMENT "Compiling the messages of the test servers"
  VERBATIM)

add_library(endpoints_system_faults MODULE system_faults.cc)
target_compile_features(endpoints_system_faults PRIVATE cxx_std_20)
target_link_libraries(endpoints_system_faults PRIVATE ${CMAKE_DL_LIBS})
waybill_own_code(endpoints_system_faults)

waybill_test(endpoints_test
  SOURCES fixture.cc grpc_test.cc isolation_test.cc reload_test.cc schema_test.cc webhook_test.cc
          ${messages}/mail_pb2.py
  LIBRARIES mail_api waybill::endpoints waybill::plain_client waybill::test_support waybill::view)
target_compile_definitions(endpoints_test PRIVATE
  WAYBILL_SERVERS_DIR="${CMAKE_CURRENT_SOURCE_DIR}" WAYBILL_MESSAGES_DIR="${messages}"
  WAYBILL_SYSTEM_FAULTS="$<TARGET_FILE:endpoints_system_faults>")
add_dependencies(endpoints_test endpoints_system_faults waybill)

# These run their endpoints in Python, with the brokers of tests/deploys/fixture.py.
foreach(name json credentials atomic samples)
  add_test(NAME Endpoints.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(Endpoints.${name} PROPERTIES TIMEOUT 300
    ENVIRONMENT "PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/deploys")
endforeach()
