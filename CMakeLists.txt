cmake_minimum_required(VERSION 3.25)
project(waybill VERSION 0.1.0 DESCRIPTION "Remote method calls that cannot get lost" LANGUAGES C CXX)

option(WAYBILL_BUILD_TESTS "Build the tests, samples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WAYBILL_WERROR "Treat warnings in Waybill's own code as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

# Each part depends only on parts above it.
add_subdirectory(protos)
add_subdirectory(codegen)
add_subdirectory(rpc)
add_subdirectory(broker)
add_subdirectory(cli)

include(cmake/install.cmake)

if(WAYBILL_BUILD_TESTS)
  enable_testing()
  find_package(GTest CONFIG REQUIRED)
  add_subdirectory(samples)
  foreach(part support codegen store config unit simulation client e2e network atomic bench)
    add_subdirectory(tests/${part})
  endforeach()
endif()
