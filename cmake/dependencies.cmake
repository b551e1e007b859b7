# A project that has Waybill as a subdirectory needs protobuf::protoc and these libraries as well.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)

find_package(Threads REQUIRED)
# Debian 12 has no CMake package for Protobuf, only what the module finds. Later versions need their own.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()
find_package(absl CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)

if(WAYBILL_CLIENT_ONLY)
  return()
endif()

find_package(RocksDB CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

# The broker spends much of its time allocating. A sanitizer brings an allocator of its own.
option(WAYBILL_JEMALLOC "Link the waybill program with jemalloc" ON)
if(WAYBILL_JEMALLOC)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(jemalloc REQUIRED IMPORTED_TARGET jemalloc)
endif()
