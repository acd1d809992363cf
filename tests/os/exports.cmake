# The shared library exports exactly the header's functions, and the static one defines no name
# that could collide with its host's.
cmake_minimum_required(VERSION 3.18)

function(defined_names result)
  execute_process(COMMAND ${NM} --defined-only --portability ${ARGN} OUTPUT_VARIABLE text)
  string(REGEX MATCHALL "[^ \n]+ [A-Z] " names "${text}")
  list(TRANSFORM names REPLACE " . $" "")
  list(SORT names)
  set(${result} ${names} PARENT_SCOPE)
endfunction()

file(READ ${SOURCE}/include/hopvec.h header)
string(REGEX MATCHALL "hopvec_[a-z0-9_]+\\(" declared "${header}")
list(TRANSFORM declared REPLACE "\\(" "")
list(REMOVE_DUPLICATES declared)
list(SORT declared)
defined_names(exported --dynamic ${SHARED})
if(NOT exported STREQUAL declared)
  message(FATAL_ERROR "declared: ${declared}\nexported: ${exported}")
endif()

defined_names(foreign ${STATIC})
list(FILTER foreign EXCLUDE REGEX "^(hopvec_|hv_|__)")
if(foreign)
  message(FATAL_ERROR "names without a prefix in the static library: ${foreign}")
endif()
