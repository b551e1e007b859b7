add_subdirectory(backup)
add_subdirectory(certificates)
add_subdirectory(cluster)
add_subdirectory(repair)
