# Three releases of one program. The second adds a method, a subscription and a phase, and renames the other phases.
# The third is the first with a message in place of a number.
set(old_phases "CHARGING = 0; COOLING = 1;")
foreach(release 1 2 3)
  set(new_method)
  set(cents_type int32)
  set(phases "${old_phases}")
  if(release EQUAL 2)
    set(new_method "rpc Tip(Bill) returns (google.protobuf.Empty);")
    set(phases "PAYING = 0; RESTING = 1; REVIEW = 2;")
  elseif(release EQUAL 3)
    set(cents_type Money)
  endif()
  set(proto ${CMAKE_CURRENT_BINARY_DIR}/v${release}/billing.proto)
  configure_file(billing.proto.in ${proto} @ONLY)
  waybill_generate(shop_v${release}_api PROTOS ${proto})
  waybill_program(shop_v${release} SOURCES shop_main.cc LIBRARIES shop_v${release}_api)
  target_compile_definitions(shop_v${release} PRIVATE SHOP_RELEASE=${release})
endforeach()

foreach(name rollout schema_check endpoint operator)
  add_test(NAME Deploys.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(Deploys.${name} PROPERTIES TIMEOUT 300
    ENVIRONMENT
    "PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PROTOS=${CMAKE_CURRENT_BINARY_DIR};PROTOBUF=${Protobuf_VERSION}")
endforeach()
