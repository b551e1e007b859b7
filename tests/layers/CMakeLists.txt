# -B keeps Python's caches out of the source tree.
add_test(NAME Layers.Includes COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check_layers.py)
add_test(NAME Layers.CheckRefusesViolations
         COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/check_layers_test.py)
