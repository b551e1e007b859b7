waybill_generate(cluster_test_api PROTOS pages.proto)
waybill_program(cluster_workload SOURCES workload.cc LIBRARIES cluster_test_api)
target_compile_options(cluster_workload PRIVATE -O0)

add_test(NAME Cluster.History COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/history_test.py)
add_test(NAME Cluster.Init
  COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/init_test.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_test(NAME Cluster.PartitionCommands
  COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/partition_commands_test.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
