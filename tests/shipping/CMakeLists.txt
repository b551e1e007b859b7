waybill_test(shipping_test SOURCES kill_test.cc sites.cc LIBRARIES shipping_api waybill::test_support)
add_dependencies(shipping_test shipping_service waybill)

add_test(NAME Shipping.Operators
  COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/operators_test.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set_tests_properties(Shipping.Operators PROPERTIES TIMEOUT 300)
