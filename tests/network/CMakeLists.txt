waybill_library(test_site
  SOURCES site.cc
  PUBLIC waybill::client waybill::memory_store waybill::server waybill::test_support)
target_compile_options(waybill_test_site PRIVATE -O0)

waybill_test(network_test
  SOURCES fixture.cc bounds_test.cc hops_test.cc links_test.cc outage_test.cc priority_test.cc routes_test.cc
  LIBRARIES story_api waybill::test_site waybill::testing)
add_dependencies(network_test waybill)
waybill_test_over_grpc_too(network_test)

waybill_program(fleet_bench SOURCES fleet_bench.cc ../bench/trial.cc LIBRARIES waybill::test_site)
add_dependencies(fleet_bench waybill)

# Each of these checks its own count.
add_test(NAME Vote.CountsAndConfirmsEveryVote
         COMMAND ${PROJECT_SOURCE_DIR}/samples/vote/run.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} 20000)
add_test(NAME Fleet.OfflineShopsGetEverythingOnReturn
         COMMAND ${PROJECT_SOURCE_DIR}/tests/bench/fleet.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} 10 200)
set_tests_properties(Vote.CountsAndConfirmsEveryVote Fleet.OfflineShopsGetEverythingOnReturn PROPERTIES TIMEOUT 300)
