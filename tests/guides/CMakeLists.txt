# The manual's tests: each guide is run as it is written, and every link must resolve.
set(python /usr/bin/python3 -B)

add_test(NAME Manual.LinksResolve COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/check_links.py)

file(GLOB guides CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/guides/*.md)
list(FILTER guides EXCLUDE REGEX "/README\\.md$")
foreach(guide IN LISTS guides)
  cmake_path(GET guide STEM LAST_ONLY name)
  add_test(NAME Manual.Guide/${name}
    COMMAND ${python} ${CMAKE_CURRENT_SOURCE_DIR}/run_guide.py ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${guide})
endforeach()

get_property(tests DIRECTORY PROPERTY TESTS)
set_tests_properties(${tests} PROPERTIES TIMEOUT 300)
