# Each part depends only on parts before it.
foreach(part storage core config server gateways tools testing)
  add_subdirectory(${part})
endforeach()
