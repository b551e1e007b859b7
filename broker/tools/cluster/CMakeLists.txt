waybill_library(cluster
  SOURCES cluster_folder.cc templates.cc
  PUBLIC waybill::wire
  PRIVATE waybill::certificates)

set(entries "")
foreach(name admin.env bootstrap.sql cluster.conf etcd.yml install.sh join_etcd.py odbcinst.ini patroni.yml
             report.py waybill-etcd.service waybill-patroni.service waybill-report.service waybill.toml)
  file(READ templates/${name} text)
  string(APPEND entries "{\"${name}\", R\"template(${text})template\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS templates/${name})
endforeach()
file(CONFIGURE OUTPUT templates.inc CONTENT "@entries@" @ONLY)
target_include_directories(waybill_cluster PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
