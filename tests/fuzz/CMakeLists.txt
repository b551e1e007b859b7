# With WAYBILL_FUZZ each target is a libFuzzer program. Otherwise it is a test, which runs its seeds and
# random changes of them.
option(WAYBILL_FUZZ "Link the fuzz targets with libFuzzer, which needs Clang" OFF)

waybill_library(fuzz_rig SOURCES dice.cc rig.cc PUBLIC waybill::memory_store waybill::runtime)
waybill_library(fuzz_replay SOURCES replay.cc)
add_custom_target(fuzzers)

function(waybill_fuzzer name)
  waybill_program(fuzz_${name} SOURCES ${name}.cc LIBRARIES ${ARGN})
  add_dependencies(fuzzers fuzz_${name})
  if(WAYBILL_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_compile_options(fuzz_${name} PRIVATE -O0)
    target_link_libraries(fuzz_${name} PRIVATE waybill::fuzz_replay)
    add_test(NAME Fuzz.${name} COMMAND fuzz_${name} ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
    set_tests_properties(Fuzz.${name} PROPERTIES TIMEOUT 300)
  endif()
endfunction()

waybill_fuzzer(config waybill::config)
waybill_fuzzer(cron waybill::calendar)
waybill_fuzzer(frames waybill::fuzz_rig)
waybill_fuzzer(http waybill::http)
waybill_fuzzer(names waybill::wire)
waybill_fuzzer(partitions waybill::fuzz_rig)
waybill_fuzzer(records waybill::fuzz_rig)
waybill_fuzzer(framed waybill::transport)
