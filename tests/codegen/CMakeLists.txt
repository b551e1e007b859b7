set(golden ${CMAKE_CURRENT_SOURCE_DIR}/golden)

waybill_test(generate_test SOURCES generate_test.cc LIBRARIES waybill::codegen)
target_compile_definitions(generate_test PRIVATE WAYBILL_GOLDEN_DIR="${golden}")

add_custom_target(refresh_golden
  COMMAND protobuf::protoc -I ${golden} -I ${PROJECT_SOURCE_DIR}/protos --waybill_out=mocks:${golden}
          --plugin=$<TARGET_FILE:protoc-gen-waybill> mail.proto
  VERBATIM)

add_test(NAME WaybillGenerate.FollowsImportedFiles
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/incremental_test.sh ${CMAKE_COMMAND} ${CMAKE_GENERATOR}
          $<TARGET_FILE:protoc-gen-waybill>)
