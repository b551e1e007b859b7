# Compiles schemas of this folder to C++ messages, as the library waybill::NAME.
function(waybill_schemas name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "PROTOS;PUBLIC")
  set(sources)
  foreach(proto IN LISTS arg_PROTOS)
    set(stem ${CMAKE_CURRENT_BINARY_DIR}/waybill/${proto})
    add_custom_command(
      OUTPUT ${stem}.pb.cc ${stem}.pb.h
      COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out ${CMAKE_CURRENT_BINARY_DIR}
              ${CMAKE_CURRENT_SOURCE_DIR}/waybill/${proto}.proto
      DEPENDS waybill/${proto}.proto protobuf::protoc
      COMMENT "Compiling waybill/${proto}.proto"
      VERBATIM)
    list(APPEND sources ${stem}.pb.cc)
  endforeach()
  add_library(waybill_${name} STATIC ${sources})
  add_library(waybill::${name} ALIAS waybill_${name})
  set_target_properties(waybill_${name} PROPERTIES EXPORT_NAME ${name} UNITY_BUILD OFF)
  target_include_directories(waybill_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
  target_link_libraries(waybill_${name} PUBLIC protobuf::libprotobuf ${arg_PUBLIC})
endfunction()

waybill_schemas(options_proto PROTOS options)
waybill_schemas(endpoint_proto PROTOS endpoint)
waybill_schemas(wire_proto PROTOS message workflow admin wire builtin)
waybill_schemas(workflow_service_proto PROTOS workflow_service)
waybill_schemas(storage_proto PROTOS storage partition PUBLIC waybill::wire_proto)
