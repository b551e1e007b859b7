waybill_generate(e2e_worker_api PROTOS worker.proto)
waybill_program(e2e_worker SOURCES worker_main.cc LIBRARIES e2e_worker_api)

# The starter project must be built with the same compiler, sanitizer and libraries as Waybill.
set(toolchain ${CMAKE_CURRENT_BINARY_DIR}/toolchain.cmake)
set(settings)
foreach(name CMAKE_CXX_COMPILER CMAKE_CXX_FLAGS CMAKE_EXE_LINKER_FLAGS CMAKE_PREFIX_PATH)
  string(APPEND settings "set(${name} [[${${name}}]] CACHE STRING [[]])\n")
endforeach()
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  string(APPEND settings "set(CMAKE_CXX_STANDARD_LIBRARIES $<TARGET_OBJECTS:waybill_library_ordering> CACHE STRING [[]])\n")
endif()
file(GENERATE OUTPUT ${toolchain} CONTENT "${settings}")

waybill_test(e2e_test
  SOURCES admin_test.cc broker_test.cc call_test.cc crash_test.cc events_test.cc fixture.cc
          network_test.cc samples_test.cc send_test.cc usage_test.cc worker_test.cc
  LIBRARIES e2e_worker_api waybill::test_support)
target_compile_definitions(e2e_test PRIVATE WAYBILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  WAYBILL_BUILD_DIR="${PROJECT_BINARY_DIR}" WAYBILL_CMAKE="${CMAKE_COMMAND}"
  WAYBILL_CMAKE_GENERATOR="${CMAKE_GENERATOR}" WAYBILL_TOOLCHAIN="${toolchain}")
add_dependencies(e2e_test
  e2e_worker mail_client mail_service raw_receive raw_send stock_query stock_service waybill)
