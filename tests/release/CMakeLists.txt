waybill_generate(upgrade_counter_api PROTOS counter.proto)
waybill_program(upgrade_counter SOURCES counter.cc LIBRARIES upgrade_counter_api)
target_compile_options(upgrade_counter PRIVATE -O0)

add_test(NAME Installation.HasAWholeManualAndServesOlderProjects
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_installation.sh ${CMAKE_COMMAND} ${PROJECT_BINARY_DIR})
set_tests_properties(Installation.HasAWholeManualAndServesOlderProjects PROPERTIES TIMEOUT 300)
