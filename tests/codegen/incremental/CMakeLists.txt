# A project for incremental_test.sh. It only generates, so the client library can be an empty one.
cmake_minimum_required(VERSION 3.25)
project(incremental LANGUAGES CXX)

find_package(Protobuf MODULE REQUIRED)
add_library(waybill::client INTERFACE IMPORTED)
add_executable(waybill::protoc-gen-waybill IMPORTED)
set_property(TARGET waybill::protoc-gen-waybill PROPERTY IMPORTED_LOCATION "${PLUGIN}")
set_property(GLOBAL PROPERTY WAYBILL_PROTO_DIR "${WAYBILL}/protos")
include("${WAYBILL}/cmake/waybill_generate.cmake")

waybill_generate(shop PROTOS "my api/the shop.proto" IMPORT_DIRS "common types")
add_custom_target(generate DEPENDS "${CMAKE_CURRENT_BINARY_DIR}/shop_generated/the shop.pb.cc")
