waybill_library(test_servers SOURCES database_server.cc rabbitmq_server.cc PUBLIC waybill::test_support PRIVATE absl::strings)
target_compile_options(waybill_test_servers PRIVATE -O0)
