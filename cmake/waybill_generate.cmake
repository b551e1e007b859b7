# waybill_generate(TARGET PROTOS a.proto... [IMPORT_DIRS dir...] [IMPORTS target...] [MOCKS])
#
# Declares the static library TARGET, with the messages, proxies and skeletons of the PROTOS.
#
#   IMPORT_DIRS  A file is known, to `import` and to #include, by its path below the first of these that
#                holds it. If none does, its own folder becomes an import folder.
#   IMPORTS      Earlier waybill_generate targets whose files the PROTOS import. TARGET links them.
#   MOCKS        Also writes NAME.waybill_mock.h. A test that includes it links GTest::gmock.
#
# Needs the targets waybill::client, waybill::protoc-gen-waybill and protobuf::protoc, and the folder that
# holds waybill/options.proto in the global property WAYBILL_PROTO_DIR.

cmake_policy(VERSION 3.21...3.25)

# protoc writes one path a line and escapes nothing, so the build runs this file as a script to turn that
# list into a depfile.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ "${IMPORT_LIST}" imports)
  string(REGEX REPLACE "^.*: " "" imports "${imports}")
  string(REPLACE "\\\n " "\n" imports "${imports}")
  string(REGEX REPLACE "([ #])" "\\\\\\1" rule "${OUTPUT}:\n${imports}")
  string(REPLACE "$" "$$" rule "${rule}")
  string(REPLACE "\n" " \\\n  " rule "${rule}")
  file(WRITE "${DEPFILE}" "${rule}\n")
  return()
endif()

function(_waybill_absolute_paths result)
  set(paths)
  foreach(path IN LISTS ARGN)
    get_filename_component(path "${path}" ABSOLUTE)
    list(APPEND paths "${path}")
  endforeach()
  set(${result} "${paths}" PARENT_SCOPE)
endfunction()

# Gives the first of the folders that holds `path`, or nothing.
function(_waybill_find_root result path)
  set(${result} "" PARENT_SCOPE)
  foreach(folder IN LISTS ARGN)
    cmake_path(IS_PREFIX folder "${path}" holds)
    if(holds)
      set(${result} "${folder}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

# Gives `dirs`, then the folder of each proto that they do not hold. Outer folders come before inner ones.
function(_waybill_import_dirs result protos dirs)
  list(TRANSFORM protos REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
  list(SORT folders)
  foreach(folder IN LISTS folders)
    _waybill_find_root(root "${folder}" ${dirs})
    if(NOT root)
      list(APPEND dirs "${folder}")
    endif()
  endforeach()
  set(${result} "${dirs}" PARENT_SCOPE)
endfunction()

# Adds the rule that generates one proto's code, and gives the files that it writes.
function(_waybill_generate_file result proto dirs out mocks)
  _waybill_find_root(root "${proto}" ${dirs})
  cmake_path(RELATIVE_PATH proto BASE_DIRECTORY "${root}" OUTPUT_VARIABLE name)
  string(REGEX REPLACE "\\.proto$" "" stem "${out}/${name}")
  set(files "${stem}.pb.cc" "${stem}.pb.h" "${stem}.waybill.cc" "${stem}.waybill.h")
  get_property(waybill_dir GLOBAL PROPERTY WAYBILL_PROTO_DIR)
  set(flags ${dirs} "${waybill_dir}")
  list(TRANSFORM flags PREPEND "--proto_path=")
  if(mocks)
    list(APPEND files "${stem}.waybill_mock.h")
    list(APPEND flags --waybill_opt=mocks)
  endif()
  add_custom_command(
    OUTPUT ${files}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${out}"
    COMMAND protobuf::protoc ${flags} "--plugin=protoc-gen-waybill=$<TARGET_FILE:waybill::protoc-gen-waybill>"
            "--cpp_out=${out}" "--waybill_out=${out}" "--dependency_out=${stem}.imports" "${proto}"
    COMMAND "${CMAKE_COMMAND}" "-DIMPORT_LIST=${stem}.imports" "-DOUTPUT=${stem}.pb.cc" "-DDEPFILE=${stem}.d"
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS "${proto}" protobuf::protoc waybill::protoc-gen-waybill
    DEPFILE "${stem}.d"
    COMMENT "Generating C++ from ${name}"
    VERBATIM)
  set(${result} "${files}" PARENT_SCOPE)
endfunction()

function(waybill_generate target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "MOCKS" "" "PROTOS;IMPORT_DIRS;IMPORTS")
  if(NOT arg_PROTOS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
      "usage: waybill_generate(TARGET PROTOS a.proto... [IMPORT_DIRS dir...] [IMPORTS target...] [MOCKS])")
  endif()
  _waybill_absolute_paths(protos ${arg_PROTOS})
  _waybill_absolute_paths(dirs ${arg_IMPORT_DIRS})
  _waybill_import_dirs(dirs "${protos}" "${dirs}")
  foreach(imported IN LISTS arg_IMPORTS)
    get_property(imported_dirs TARGET ${imported} PROPERTY WAYBILL_IMPORT_DIRS)
    list(APPEND dirs ${imported_dirs})
  endforeach()
  list(REMOVE_DUPLICATES dirs)

  set(out "${CMAKE_CURRENT_BINARY_DIR}/${target}_generated")
  add_library(${target} STATIC)
  # protoc gives the same names to the statics of each file.
  set_property(TARGET ${target} PROPERTY UNITY_BUILD OFF)
  foreach(proto IN LISTS protos)
    _waybill_generate_file(files "${proto}" "${dirs}" "${out}" ${arg_MOCKS})
    target_sources(${target} PRIVATE ${files})
  endforeach()
  # SYSTEM, so that a project's own warnings and lint pass over code that it cannot change.
  target_include_directories(${target} SYSTEM PUBLIC "$<BUILD_INTERFACE:${out}>")
  target_link_libraries(${target} PUBLIC waybill::client ${arg_IMPORTS})
  set_property(TARGET ${target} PROPERTY WAYBILL_IMPORT_DIRS ${dirs})
endfunction()
