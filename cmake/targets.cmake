# How Waybill's own targets are declared.

function(waybill_own_code target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
                                           $<$<BOOL:${WAYBILL_WERROR}>:-Werror>)
  # In a unity build, GCC takes each source for a header.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# waybill_library(NAME SOURCES ... [PUBLIC ...] [PRIVATE ...]) declares waybill_NAME, alias waybill::NAME.
function(waybill_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(waybill_${name} STATIC ${arg_SOURCES})
  add_library(waybill::${name} ALIAS waybill_${name})
  set_target_properties(waybill_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(waybill_${name} PUBLIC cxx_std_20)
  target_link_libraries(waybill_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  waybill_own_code(waybill_${name})
endfunction()

# waybill_program(NAME SOURCES ... [LIBRARIES ...])
function(waybill_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  if(WAYBILL_BUILD_TESTS AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
    target_link_libraries(${name} PRIVATE waybill_library_ordering)
  elseif(WAYBILL_BUILD_TESTS AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
    target_link_libraries(${name} PRIVATE waybill_library_leaks)
  endif()
  waybill_own_code(${name})
endfunction()

# waybill_test(NAME SOURCES ... [LIBRARIES ...]) declares a GoogleTest program, each of whose cases is a test.
function(waybill_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  waybill_program(${name} SOURCES ${arg_SOURCES} LIBRARIES ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  # Tests spend their time in the product, so optimising them only slows the build.
  target_compile_options(${name} PRIVATE -O0)
  include(GoogleTest)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 300)
endfunction()

# Runs each case of a test program a second time, with clients that dial gRPC in place of a framed socket.
function(waybill_test_over_grpc_too name)
  include(GoogleTest)
  gtest_discover_tests(${name} TEST_PREFIX OverGrpc. DISCOVERY_MODE PRE_TEST
                       PROPERTIES TIMEOUT 300 ENVIRONMENT WAYBILL_TRANSPORT=grpc)
endfunction()
