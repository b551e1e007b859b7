# Each part depends only on parts before it.
foreach(part storage calendar core config server gateways tools testing)
  add_subdirectory(${part})
endforeach()
