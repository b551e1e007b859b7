waybill_library(test_support
  SOURCES broker_process.cc eventually.cc loopback.cc process.cc relay.cc scratch_folder.cc
  PUBLIC Threads::Threads)
target_compile_definitions(waybill_test_support PRIVATE WAYBILL_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
target_compile_options(waybill_test_support PRIVATE -O0)

add_library(waybill_library_ordering OBJECT library_ordering.cc)
target_link_libraries(waybill_library_ordering PRIVATE absl::status gRPC::grpc)
waybill_own_code(waybill_library_ordering)

add_library(waybill_library_leaks OBJECT library_leaks.cc)
waybill_own_code(waybill_library_leaks)
