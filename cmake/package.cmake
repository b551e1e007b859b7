# The Debian package that `cpack` builds: all that is installed, a first configuration, and a copyright file.

# It is in no other installation, where it would overwrite the operator's own.
install(FILES ${PROJECT_SOURCE_DIR}/packaging/waybill.toml DESTINATION /etc/waybill
        COMPONENT configuration EXCLUDE_FROM_ALL)

# The console's notices exist only once it is built, so the parts are joined at installation.
set(waybill_notices ${PROJECT_SOURCE_DIR}/packaging/debian/copyright ${PROJECT_SOURCE_DIR}/LICENSE)
if(WAYBILL_CONSOLE)
  list(APPEND waybill_notices $<TARGET_PROPERTY:waybill_console,BINARY_DIR>/files/licences.txt)
endif()
install(CODE "set(notices \"${waybill_notices}\")
              execute_process(COMMAND \"${CMAKE_COMMAND}\" -E cat \${notices}
                              OUTPUT_FILE \"${PROJECT_BINARY_DIR}/package/copyright\" COMMAND_ERROR_IS_FATAL ANY)"
        COMPONENT copyright EXCLUDE_FROM_ALL)
install(FILES ${PROJECT_BINARY_DIR}/package/copyright TYPE DOC COMPONENT copyright EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified configuration copyright)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Waybill maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "The broker and its command line, the code generator, and the C++ libraries with their CMake and pkg-config files.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# For the scripts, and for the unit's ExecReload.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, passwd, procps, tzdata")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "cmake, g++, libabsl-dev, libgrpc++-dev, libprotobuf-dev, pkgconf, protobuf-compiler, protobuf-compiler-grpc")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "bash-completion, etcd-server, libsqliteodbc, odbc-mariadb, odbc-postgresql, patroni, postgresql")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${PROJECT_SOURCE_DIR}/packaging/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
