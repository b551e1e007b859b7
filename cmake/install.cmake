# What `cmake --install` installs: the two programs, the systemd unit with its examples, and the
# package for find_package(waybill).

include(CMakePackageConfigHelpers)

# Gives the targets named and every library of ours that they link, however deep. The libraries are static,
# so a user's program needs the private ones too.
function(waybill_own_libraries result)
  set(found)
  set(pending ${ARGN})
  while(pending)
    list(POP_FRONT pending name)
    string(REGEX REPLACE "^\\$<LINK_ONLY:(.*)>$" "\\1" name "${name}")
    string(REGEX REPLACE "^waybill::" "waybill_" name "${name}")
    if(name MATCHES "^(RocksDB|spdlog|tomlplusplus|CLI11)::")
      message(FATAL_ERROR "An installed library links ${name}; users have only gRPC, Protocol Buffers and Abseil")
    elseif(name MATCHES "^waybill_" AND NOT name IN_LIST found)
      list(APPEND found ${name})
      get_property(links TARGET ${name} PROPERTY INTERFACE_LINK_LIBRARIES)
      list(APPEND pending ${links})
    endif()
  endwhile()
  set(${result} ${found} PARENT_SCOPE)
endfunction()

set(WAYBILL_INSTALL_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/waybill)
# As with Protocol Buffers' own schemas, the import root is the include folder.
set(WAYBILL_INSTALL_PROTO_DIR ${CMAKE_INSTALL_INCLUDEDIR})

waybill_own_libraries(waybill_libraries waybill::client waybill::testing)
install(TARGETS waybill)
install(TARGETS protoc-gen-waybill ${waybill_libraries} EXPORT waybill
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT waybill NAMESPACE waybill:: FILE waybillTargets.cmake DESTINATION ${WAYBILL_INSTALL_PACKAGE_DIR})

# The storage format is the broker's own business.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/rpc/include/waybill ${PROJECT_SOURCE_DIR}/broker/testing/include/waybill
                  ${PROJECT_BINARY_DIR}/protos/waybill ${PROJECT_BINARY_DIR}/rpc/generated/waybill
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
        FILES_MATCHING PATTERN "*.h" PATTERN "storage.pb.h" EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/protos/waybill DESTINATION ${WAYBILL_INSTALL_PROTO_DIR}
        FILES_MATCHING PATTERN "*.proto" PATTERN "storage.proto" EXCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/README.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)

# systemd looks in lib, whatever the system's folder for libraries is.
install(FILES ${PROJECT_SOURCE_DIR}/packaging/waybill.service DESTINATION lib/systemd/system)
install(FILES ${PROJECT_SOURCE_DIR}/packaging/alerts.yml ${PROJECT_SOURCE_DIR}/packaging/waybill.toml
        DESTINATION ${CMAKE_INSTALL_DATADIR}/waybill)
install(FILES ${PROJECT_SOURCE_DIR}/packaging/waybill.bash
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME waybill)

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
