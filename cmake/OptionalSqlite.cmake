# HOPVEC_BUILD_SQLITE=AUTO builds the extension only where SQLite's headers allow it.
include(CheckSymbolExists)
include(CMakePushCheckState)

find_path(SQLITE_INCLUDE_DIR sqlite3ext.h)
if(SQLITE_INCLUDE_DIR)
  cmake_push_check_state(RESET)
  set(CMAKE_REQUIRED_INCLUDES ${SQLITE_INCLUDE_DIR})
  # A macro from 3.38 on, unless that SQLite was made without loadable extensions.
  check_symbol_exists(sqlite3_vtab_in sqlite3ext.h HOPVEC_SQLITE_HEADERS_SERVE)
  cmake_pop_check_state()
endif()
if(NOT HOPVEC_SQLITE_HEADERS_SERVE)
  message(WARNING "Building without the SQLite extension, which needs sqlite3ext.h of 3.38 or later")
  unset(HOPVEC_SQLITE_HEADERS_SERVE CACHE) # Look again next time.
  set(HOPVEC_BUILD_SQLITE OFF)
endif()
