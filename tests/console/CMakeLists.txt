if(NOT WAYBILL_CONSOLE)
  return()
endif()

waybill_generate(parcels_api PROTOS parcels.proto)
waybill_program(parcels_service SOURCES parcels_main.cc LIBRARIES e2e_worker_api parcels_api)

waybill_npm_packages()
add_custom_target(console_test ALL DEPENDS npm.stamp)
add_dependencies(console_test e2e_worker mail_service order_service parcels_service waybill)

set(suites Accounts Changes Incidents Links Messages Network Pages Partitions Schedules Screens Streams Tls Trails
           Workflows)
if(WAYBILL_SQL)
  list(APPEND suites Replication)
endif()
foreach(suite ${suites})
  string(TOLOWER ${suite} name)
  add_test(NAME Console.${suite} COMMAND ${WAYBILL_NODE} ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.js)
  # One Chromium at a time is load enough.
  set_tests_properties(Console.${suite} PROPERTIES TIMEOUT 600 RESOURCE_LOCK chromium ENVIRONMENT
    "NODE_PATH=${CMAKE_CURRENT_BINARY_DIR}/node_modules;WAYBILL_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
endforeach()
