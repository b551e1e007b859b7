waybill_generate(flows_api PROTOS flows.proto)

add_library(test_journal STATIC test_journal.cc)
target_link_libraries(test_journal PUBLIC waybill::client)
target_compile_options(test_journal PRIVATE -O0)
waybill_own_code(test_journal)

# These need no broker.
waybill_test(workflow_engine_test
  SOURCES cancel_test.cc interruption_test.cc run_cache_test.cc steps_test.cc versions_test.cc
  LIBRARIES absl::flat_hash_map flows_api test_journal)

waybill_test(workflow_host_test
  SOURCES await_call_test.cc crash_test.cc host_test.cc replay_test.cc
  LIBRARIES flows_api test_journal waybill::test_support waybill::testing)

# portable_workflow.cc is built by this build's compiler and by the other one, against the same libraries.
find_program(WAYBILL_GCC NAMES g++-12 g++)
find_program(WAYBILL_CLANG NAMES clang++-19 clang++)
set(other_compiler ${WAYBILL_GCC})
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(other_compiler ${WAYBILL_CLANG})
endif()
set(includes $<REMOVE_DUPLICATES:$<TARGET_PROPERTY:test_journal,INCLUDE_DIRECTORIES>>)
set(flags -std=c++20 -fPIC "-I$<JOIN:${includes},$<SEMICOLON>-I>")

if(WAYBILL_GCC AND WAYBILL_CLANG)
  add_library(portable_main OBJECT portable_main.cc)
  target_link_libraries(portable_main PUBLIC test_journal waybill::testing)
  target_compile_options(portable_main PRIVATE -O0)
  waybill_own_code(portable_main)
  add_custom_command(
    OUTPUT other_compiler.o
    COMMAND ${other_compiler} "${flags}" -O1 -MD -MF other_compiler.d -o other_compiler.o
            -c ${CMAKE_CURRENT_SOURCE_DIR}/portable_workflow.cc
    DEPENDS portable_workflow.cc
    DEPFILE other_compiler.d
    COMMAND_EXPAND_LISTS VERBATIM)
  waybill_program(workflow_by_this_compiler SOURCES portable_workflow.cc LIBRARIES portable_main)
  waybill_program(workflow_by_other_compiler SOURCES other_compiler.o LIBRARIES portable_main)
  add_test(NAME Compilers.ReplayEachOthersJournals
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/two_compilers_test.sh $<TARGET_FILE:workflow_by_this_compiler>
            $<TARGET_FILE:workflow_by_other_compiler>)
  add_test(NAME Compilers.Gcc12RefusesWhatItWouldMiscompile
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/refused_code_test.sh ${WAYBILL_GCC} "${flags}"
    COMMAND_EXPAND_LISTS)
  set_tests_properties(Compilers.Gcc12RefusesWhatItWouldMiscompile PROPERTIES SKIP_RETURN_CODE 77)
else()
  message(STATUS "The tests that compare compilers are left out: they need both g++ and clang++")
endif()
