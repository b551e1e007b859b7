waybill_generate(rounds_api PROTOS rounds.proto)
target_compile_options(rounds_api PRIVATE -O0)

waybill_test(shipping_test
  SOURCES journal_test.cc kill_test.cc sites.cc
  LIBRARIES rounds_api waybill::shipping_sample waybill::test_support waybill::testing)
add_dependencies(shipping_test shipping_service waybill)

add_test(NAME Shipping.Operators
  COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/operators_test.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(Shipping.Operators PROPERTIES TIMEOUT 300)
