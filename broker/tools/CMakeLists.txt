add_subdirectory(backup)
add_subdirectory(certificates)
