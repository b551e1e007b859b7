# One test for all the cases, since they share three servers that take long to start.
waybill_program(connector_test
  SOURCES crash_test.cc database_faults_test.cc fixture.cc rabbitmq_faults_test.cc rabbitmq_test.cc
          tables_test.cc
  LIBRARIES GTest::gmock GTest::gtest_main waybill::connector waybill::test_servers)
target_compile_options(connector_test PRIVATE -O0)
target_compile_definitions(connector_test PRIVATE WAYBILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(connector_test mail_service waybill)
add_test(NAME Connector COMMAND connector_test)
set_tests_properties(Connector PROPERTIES COST 100 TIMEOUT 1200)
