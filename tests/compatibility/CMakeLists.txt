# What a release has written, and what was written against it. Nothing here is edited to make it pass.

waybill_generate(release_0_1_api PROTOS release_0_1.proto MOCKS)
waybill_program(release_0_1 SOURCES release_0_1.cc LIBRARIES GTest::gmock release_0_1_api waybill::testing)
target_compile_options(release_0_1 PRIVATE -O0)
add_test(NAME Compatibility.AProgramForRelease0.1Runs COMMAND release_0_1)

set(kinds rocksdb backup)
if(WAYBILL_SQL)
  list(APPEND kinds sqlite)
endif()
foreach(kind IN LISTS kinds)
  add_test(NAME Compatibility.Format1Opens/${kind}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_store.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
            ${CMAKE_CURRENT_SOURCE_DIR}/format_1 ${kind})
endforeach()

waybill_generate(release_0_2_api PROTOS release_0_2.proto MOCKS)
waybill_program(release_0_2 SOURCES release_0_2.cc LIBRARIES GTest::gmock release_0_2_api waybill::testing)
waybill_program(format_2_service SOURCES format_2_service.cc LIBRARIES release_0_2_api)
waybill_program(past_broker SOURCES past_broker.cc LIBRARIES waybill::serving)
foreach(program release_0_2 format_2_service past_broker)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
add_test(NAME Compatibility.AProgramForRelease0.2Runs COMMAND release_0_2)
foreach(kind IN LISTS kinds)
  add_test(NAME Compatibility.Format2Opens/${kind}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_format_2.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${kind})
endforeach()

get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300)
