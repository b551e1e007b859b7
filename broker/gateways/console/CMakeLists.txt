option(WAYBILL_CONSOLE "Embed the web console, which needs Node.js and npm to build" ON)

if(NOT WAYBILL_CONSOLE)
  waybill_library(console SOURCES assets.cc no_bundle.cc)
  return()
endif()

find_program(WAYBILL_NODE node)
find_program(WAYBILL_NPM npm)
if(NOT WAYBILL_NODE OR NOT WAYBILL_NPM)
  message(FATAL_ERROR "The web console needs Node.js and npm. Install them, or set -DWAYBILL_CONSOLE=OFF.")
endif()

# Installs the packages of the current folder's lock file in its build folder, where it makes `npm.stamp`.
function(waybill_npm_packages)
  set(manifests ${CMAKE_CURRENT_SOURCE_DIR}/package.json ${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json)
  add_custom_command(OUTPUT npm.stamp
    COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
    COMMAND ${WAYBILL_NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
    COMMAND ${CMAKE_COMMAND} -E touch npm.stamp
    DEPENDS ${manifests}
    VERBATIM)
endfunction()

waybill_npm_packages()
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(OUTPUT bundle.cc
  COMMAND ${WAYBILL_NODE} ${CMAKE_CURRENT_SOURCE_DIR}/bundle.js . .
  DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/npm.stamp bundle.js tsconfig.json ${sources}
  VERBATIM)

waybill_library(console SOURCES assets.cc ${CMAKE_CURRENT_BINARY_DIR}/bundle.cc)
target_compile_options(waybill_console PRIVATE -Wno-overlength-strings)
# The lint reads assets.cc before the bundle exists.
set_target_properties(waybill_console PROPERTIES UNITY_BUILD OFF)
