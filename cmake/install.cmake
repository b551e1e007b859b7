# What `cmake --install` installs: the client library and the generator, with their files for
# find_package(waybill) and pkg-config. Unless WAYBILL_CLIENT_ONLY is set, also the waybill program, the
# testing library, and the systemd unit with its examples.

include(CMakePackageConfigHelpers)

# Gives the targets named and every library of ours that they link, however deep, each before those that it
# needs. The libraries are static, so a user's program needs the private ones too. `external` gets the other
# projects' libraries that these link.
function(waybill_linked_libraries own external)
  set(own_found)
  set(external_found)
  set(pending ${ARGN})
  while(pending)
    list(POP_FRONT pending name)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" name "${name}")
    string(REGEX REPLACE "^waybill::" "waybill_" name "${name}")
    if(name MATCHES "^(RocksDB|spdlog|tomlplusplus|CLI11)::")
      message(FATAL_ERROR "An installed library links ${name}; users have only gRPC, Protocol Buffers and Abseil")
    elseif(name MATCHES "^waybill_")
      list(REMOVE_ITEM own_found ${name})
      list(APPEND own_found ${name})
      get_property(links TARGET ${name} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(REMOVE_ITEM pending ${links} "")
      list(APPEND pending ${links})
    else()
      list(APPEND external_found ${name})
    endif()
  endwhile()
  list(REMOVE_DUPLICATES external_found)
  set(${own} ${own_found} PARENT_SCOPE)
  set(${external} ${external_found} PARENT_SCOPE)
endfunction()

function(waybill_install_pkg_config)
  waybill_linked_libraries(pc_libraries pc_abseil waybill::client)
  list(TRANSFORM pc_libraries PREPEND -l)
  list(JOIN pc_libraries " " pc_libraries)
  list(FILTER pc_abseil INCLUDE REGEX "^absl::")
  list(TRANSFORM pc_abseil REPLACE "::" "_")
  list(JOIN pc_abseil " " pc_abseil)
  cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
             OUTPUT_VARIABLE pc_prefix)
  foreach(folder bindir includedir libdir)
    string(TOUPPER ${folder} name)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_${name} BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
               OUTPUT_VARIABLE pc_${folder})
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/waybill.pc.in ${PROJECT_BINARY_DIR}/package/waybill.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/waybill.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

set(WAYBILL_INSTALL_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/waybill)
# As with Protocol Buffers' own schemas, the import root is the include folder.
set(WAYBILL_INSTALL_PROTO_DIR ${CMAKE_INSTALL_INCLUDEDIR})

set(waybill_public_libraries waybill::client)
if(NOT WAYBILL_CLIENT_ONLY)
  list(APPEND waybill_public_libraries waybill::testing)
  install(TARGETS waybill)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/broker/testing/include/waybill DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  # systemd looks in lib, whatever the system's folder for libraries is.
  install(FILES ${PROJECT_SOURCE_DIR}/packaging/waybill.service DESTINATION lib/systemd/system)
  install(FILES ${PROJECT_SOURCE_DIR}/packaging/alerts.yml ${PROJECT_SOURCE_DIR}/packaging/waybill.toml
                ${PROJECT_SOURCE_DIR}/packaging/dashboard.json
          DESTINATION ${CMAKE_INSTALL_DATADIR}/waybill)
  install(FILES ${PROJECT_SOURCE_DIR}/packaging/waybill.bash
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME waybill)
endif()

waybill_linked_libraries(waybill_libraries waybill_external_libraries ${waybill_public_libraries})
install(TARGETS protoc-gen-waybill ${waybill_libraries} EXPORT waybill
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT waybill NAMESPACE waybill:: FILE waybillTargets.cmake DESTINATION ${WAYBILL_INSTALL_PACKAGE_DIR})

# Only the broker uses the storage format, and the C++ of endpoint.proto and workflow_service.proto.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/rpc/include/waybill ${PROJECT_BINARY_DIR}/protos/waybill
                  ${PROJECT_BINARY_DIR}/rpc/generated/waybill
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
        FILES_MATCHING PATTERN "*.h" PATTERN "storage.pb.h" EXCLUDE PATTERN "endpoint.pb.h" EXCLUDE
        PATTERN "workflow_service.pb.h" EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/protos/waybill DESTINATION ${WAYBILL_INSTALL_PROTO_DIR}
        FILES_MATCHING PATTERN "*.proto" PATTERN "storage.proto" EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/samples TYPE DOC
        PATTERN "__pycache__" EXCLUDE PATTERN "node_modules" EXCLUDE PATTERN "CMakeLists.txt" EXCLUDE)
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/install_manual.cmake)
install(CODE "waybill_correct_manual(\"${CMAKE_INSTALL_DOCDIR}\" \"${CMAKE_INSTALL_INCLUDEDIR}\"
                                     \"${CMAKE_INSTALL_DATADIR}/waybill\")")

waybill_install_pkg_config()

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/waybillConfig.cmake.in
  ${PROJECT_BINARY_DIR}/package/waybillConfig.cmake
  INSTALL_DESTINATION ${WAYBILL_INSTALL_PACKAGE_DIR}
  PATH_VARS WAYBILL_INSTALL_PROTO_DIR
  NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/package/waybillConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/waybillConfig.cmake
              ${PROJECT_BINARY_DIR}/package/waybillConfigVersion.cmake
              ${CMAKE_CURRENT_LIST_DIR}/waybill_generate.cmake
        DESTINATION ${WAYBILL_INSTALL_PACKAGE_DIR})
