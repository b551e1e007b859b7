set(golden ${CMAKE_CURRENT_SOURCE_DIR}/golden)

waybill_test(generate_test SOURCES generate_test.cc LIBRARIES waybill::codegen)
target_compile_definitions(generate_test PRIVATE WAYBILL_GOLDEN_DIR="${golden}")

add_custom_target(refresh_golden
  COMMAND protobuf::protoc -I ${golden} -I ${PROJECT_SOURCE_DIR}/protos --waybill_out=mocks:${golden}
          --plugin=$<TARGET_FILE:protoc-gen-waybill> mail.proto shipping.proto
  VERBATIM)

add_test(NAME WaybillGenerate.FollowsImportedFiles
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/incremental_test.sh ${CMAKE_COMMAND} ${CMAKE_GENERATOR}
          $<TARGET_FILE:protoc-gen-waybill>)

# The committed golden files are the ones compiled. Only their messages come from protoc.
set(messages ${CMAKE_CURRENT_BINARY_DIR}/golden_messages)
file(MAKE_DIRECTORY ${messages})
add_custom_command(
  OUTPUT ${messages}/mail.pb.cc ${messages}/mail.pb.h ${messages}/shipping.pb.cc ${messages}/shipping.pb.h
  COMMAND protobuf::protoc -I ${golden} -I ${PROJECT_SOURCE_DIR}/protos --cpp_out=${messages} mail.proto
          shipping.proto
  DEPENDS golden/mail.proto golden/shipping.proto protobuf::protoc
  VERBATIM)
waybill_test(golden_test
  SOURCES golden_test.cc golden/mail.waybill.cc ${messages}/mail.pb.cc
          golden/shipping.waybill.cc ${messages}/shipping.pb.cc
  LIBRARIES waybill::client)
set_property(SOURCE golden/mail.waybill.cc ${messages}/mail.pb.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
set_property(SOURCE golden/shipping.waybill.cc ${messages}/shipping.pb.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(golden_test SYSTEM PRIVATE ${messages})

configure_file(pitfalls/comments.proto crlf/comments.proto @ONLY NEWLINE_STYLE CRLF)
waybill_generate(pitfalls_base PROTOS pitfalls/in_std.proto MOCKS)
waybill_generate(pitfalls_api
  PROTOS pitfalls/a-b.proto pitfalls/a_b.proto pitfalls/names.proto pitfalls/no_package.proto
         pitfalls/types.proto ${CMAKE_CURRENT_BINARY_DIR}/crlf/comments.proto
  IMPORTS pitfalls_base
  MOCKS)
foreach(api pitfalls_base pitfalls_api)
  # Waybill's generated sources get Waybill's warnings, and share one unit to save time.
  get_target_property(ours ${api} SOURCES)
  list(FILTER ours INCLUDE REGEX "\\.waybill\\.cc$")
  set_source_files_properties(${ours} PROPERTIES UNITY_GROUP services)
  set_target_properties(${api} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  waybill_own_code(${api})
  target_compile_options(${api} PRIVATE -O0)
endforeach()
waybill_test(pitfalls_test SOURCES dispatch_test.cc pitfalls_test.cc LIBRARIES pitfalls_api waybill::testing)

if(Protobuf_VERSION VERSION_GREATER_EQUAL 32)
  waybill_generate(editions_api PROTOS pitfalls/editions.proto)
  waybill_test(editions_test SOURCES editions_test.cc LIBRARIES editions_api waybill::testing waybill::view)
endif()
