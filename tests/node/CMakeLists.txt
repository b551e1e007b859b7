# The console's build finds Node.js and npm.
if(NOT WAYBILL_CONSOLE)
  return()
endif()

waybill_npm_packages()
add_custom_target(node_test ALL DEPENDS npm.stamp)
add_dependencies(node_test waybill)

add_test(NAME Node.Grpc COMMAND ${WAYBILL_NODE} ${CMAKE_CURRENT_SOURCE_DIR}/grpc_test.js)
set_tests_properties(Node.Grpc PROPERTIES TIMEOUT 300 ENVIRONMENT
  "NODE_PATH=${CMAKE_CURRENT_BINARY_DIR}/node_modules;WAYBILL_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
