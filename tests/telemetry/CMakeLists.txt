waybill_test(telemetry_test
  SOURCES failure_log_test.cc method_stats_test.cc spans_test.cc
  LIBRARIES waybill::config waybill::core waybill::memory_store waybill::server waybill::test_support
            waybill::testing)

# These run real brokers. The collector is in Python, so that the other side of OTLP is not Waybill's code.
foreach(name export monitoring)
  add_test(NAME Telemetry/${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(Telemetry/${name} PROPERTIES
    TIMEOUT 300 ENVIRONMENT WAYBILL_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()
