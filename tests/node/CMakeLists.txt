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

add_test(NAME Node.AtomicSamples COMMAND /usr/bin/python3 -B ${PROJECT_SOURCE_DIR}/tests/endpoints/samples_test.py)
set(environment NODE=${WAYBILL_NODE} NODE_PATH=${CMAKE_CURRENT_BINARY_DIR}/node_modules
                PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/deploys)
set_tests_properties(Node.AtomicSamples PROPERTIES TIMEOUT 300 ENVIRONMENT "${environment}")
