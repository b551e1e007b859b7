# Its CMake package would also ask for the HTTP server and client that only its other parts use.
find_package(PkgConfig REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

waybill_library(metrics SOURCES method_metrics.cc metrics.cc PUBLIC waybill::wire PRIVATE PkgConfig::prometheus)
