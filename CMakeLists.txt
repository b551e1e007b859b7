cmake_minimum_required(VERSION 3.25)
project(waybill VERSION 0.2.0 DESCRIPTION "Remote method calls that cannot get lost" LANGUAGES C CXX)

include(CMakeDependentOption)
option(WAYBILL_CLIENT_ONLY "Build only the client library and the code generator" OFF)
cmake_dependent_option(WAYBILL_BUILD_TESTS "Build the tests, samples and benchmarks" ${PROJECT_IS_TOP_LEVEL}
                       "NOT WAYBILL_CLIENT_ONLY" OFF)
option(WAYBILL_SQL "Build SQL storage, which needs unixODBC" ON)
option(WAYBILL_CONNECTOR "Build the connector, which needs unixODBC and rabbitmq-c" ON)
option(WAYBILL_WERROR "Treat warnings in Waybill's own code as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Otherwise position-independent code keeps GCC from inlining any function that is visible outside its file.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
# A call makes dozens of calls to shared libraries, such as memcpy.
add_compile_options(-fno-plt)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each part depends only on parts above it.
add_subdirectory(protos)
add_subdirectory(codegen)
add_subdirectory(rpc)

if(WAYBILL_CLIENT_ONLY)
  # Only the waybill program needs these two.
  set_target_properties(waybill_codegen waybill_storage_proto PROPERTIES EXCLUDE_FROM_ALL ON)
  include(cmake/install.cmake)
  return()
endif()

add_subdirectory(view)
if(WAYBILL_SQL OR WAYBILL_CONNECTOR)
  add_subdirectory(sql)
endif()
add_subdirectory(broker)
add_subdirectory(import)
if(WAYBILL_CONNECTOR)
  add_subdirectory(connector)
endif()
add_subdirectory(cli)

include(cmake/install.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()

if(WAYBILL_BUILD_TESTS)
  enable_testing()
  find_package(GTest CONFIG REQUIRED)
  add_subdirectory(samples)
  foreach(part support codegen view store config unit transport simulation client direct_streams e2e network atomic
               security grpc endpoints http console node faults operations guides compatibility servers bench torture fuzz
               layers schedules telemetry deploys durable incidents coroutines shipping interop release)
    add_subdirectory(tests/${part})
  endforeach()
  if(WAYBILL_SQL)
    add_subdirectory(tests/sql)
    add_subdirectory(tests/cluster)
  endif()
  if(WAYBILL_CONNECTOR)
    add_subdirectory(tests/connector)
  endif()
endif()
