# The MariaDB functions. udf.h declares the server's interface, so no MariaDB package is needed.
hopvec_add_sql_module(hopvec_mariadb hopvec_mariadb "HOPVEC_*"
                      account.c call.c library.c load.c manage.c quota.c registry.c rows.c
                      attached/hits.c attached/list.c attached/repair.c attached/search.c
                      attached/table.c attached/upkeep.c)
target_link_libraries(hopvec_mariadb PRIVATE hopvec_versioned)

# The module calls into the server. These linkers must be told so.
if(APPLE)
  target_link_options(hopvec_mariadb PRIVATE LINKER:-undefined,dynamic_lookup)
elseif(CMAKE_SYSTEM_NAME STREQUAL "AIX")
  set(HOPVEC_MARIADB_SERVER libserver.so CACHE STRING "The library that mariadbd keeps its code in")
  file(STRINGS udf.h imported REGEX "^[a-z].*\\(")
  list(TRANSFORM imported REPLACE "^[^(]*[ *]([a-z0-9_]+)\\(.*" "\\1")
  # That library does not export this one, which in MariaDB too is OpenSSL's.
  list(REMOVE_ITEM imported my_sha256)
  file(CONFIGURE OUTPUT sha256.c CONTENT [[
#include "bindings/mariadb/udf.h"
#include <openssl/sha.h>
void my_sha256(unsigned char *digest, const char *bytes, size_t size)
{
    SHA256((const unsigned char *)bytes, size, digest);
}
]])
  list(JOIN imported "\n" names)
  file(CONFIGURE OUTPUT server.imp CONTENT "#! ${HOPVEC_MARIADB_SERVER}\n${names}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS udf.h)
  target_sources(hopvec_mariadb PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/sha256.c)
  target_link_libraries(hopvec_mariadb PRIVATE crypto)
  target_link_options(hopvec_mariadb PRIVATE "LINKER:-bI:${CMAKE_CURRENT_BINARY_DIR}/server.imp")
endif()

if(HOPVEC_INSTALL)
  install(PROGRAMS install DESTINATION ${CMAKE_INSTALL_LIBDIR}/hopvec)
  install(FILES install.sql procedures.sql templates.sql DESTINATION ${CMAKE_INSTALL_LIBDIR}/hopvec)
endif()
