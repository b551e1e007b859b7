add_subdirectory(backup)
add_subdirectory(certificates)
add_subdirectory(repair)
