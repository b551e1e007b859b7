# Starting a database server takes seconds, so the cases of a program run as one test, and share theirs.
function(waybill_sql_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  waybill_program(${name} SOURCES ${arg_SOURCES}
    LIBRARIES ${arg_LIBRARIES} GTest::gmock GTest::gtest_main waybill::sql waybill::test_servers)
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
endfunction()

waybill_sql_test(sql_test SOURCES connection_test.cc postgres_locale_test.cc sql_store_test.cc
  LIBRARIES store_conformance waybill::sql_store)

waybill_sql_test(sql_broker_test SOURCES durable_stream_test.cc failover_test.cc storage_test.cc traffic.cc
  LIBRARIES durable_jobs_api waybill::client)
add_dependencies(sql_broker_test waybill)

waybill_sql_test(sql_replication_test SOURCES replication_test.cc LIBRARIES waybill::sql_store)
