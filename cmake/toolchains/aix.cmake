# A 64-bit build on AIX itself, where compilers and tools default to 32 bits. The top-level
# CMakeLists.txt reads this before project(), so it needs no option.
if("${CMAKE_C_COMPILER};$ENV{CC}" MATCHES "clang")
  set(CMAKE_C_FLAGS_INIT -m64) # Open XL is ibm-clang.
else()
  set(CMAKE_C_FLAGS_INIT -maix64)
  if(NOT CMAKE_C_COMPILER AND NOT DEFINED ENV{CC})
    set(CMAKE_C_COMPILER gcc) # `cc` may be the older XL C, which lacks C11 atomics.
  endif()
endif()

# OBJECT_MODE lasts only while CMake runs, so the archive commands say 64 themselves.
set(ENV{OBJECT_MODE} 64)
set(CMAKE_AR /usr/bin/ar CACHE FILEPATH "The system's archiver")
set(CMAKE_C_ARCHIVE_CREATE "<CMAKE_AR> -X64 qc <TARGET> <LINK_FLAGS> <OBJECTS>")
set(CMAKE_C_ARCHIVE_APPEND "<CMAKE_AR> -X64 q <TARGET> <LINK_FLAGS> <OBJECTS>")
set(CMAKE_C_ARCHIVE_FINISH "<CMAKE_AR> -X64 s <TARGET>")
