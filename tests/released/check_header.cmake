# Holds hopvec.h and the shared library to the header of a release: its functions, enum values and
# limits remain, and its structs' fields keep their order, offsets and types. Appending passes.
#
#   cmake -DCC=… -DRELEASED=folder -DSOURCE=… -DLIBRARY=libhopvec.so -DWORK=folder -P check_header.cmake
#
# It turns the released header into C assertions, which the compiler checks against today's.
cmake_minimum_required(VERSION 3.18)

# Semicolons would split CMake's lists, so they are @ until the end.
function(read_declarations path result)
  file(READ ${path} text)
  string(REPLACE ";" "@" text "${text}")
  string(REGEX REPLACE "/\\*([^*]|\\*+[^*/])*\\*+/" "" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

function(field_names definition result)
  string(REGEX REPLACE "\\(\\*([a-z_0-9]+)\\)\\([^)]*\\)" "\\1" definition "${definition}")
  string(REGEX MATCHALL "[a-z_0-9]+@" names "${definition}")
  list(TRANSFORM names REPLACE "@" "")
  set(${result} ${names} PARENT_SCOPE)
endfunction()

function(assert_structs released current result)
  string(REGEX MATCHALL "struct hopvec_[a-z_]+ {[^}]*}" definitions "${released}")
  foreach(definition IN LISTS definitions)
    string(REGEX MATCH "hopvec_[a-z_]+" name "${definition}")
    string(REGEX REPLACE "^struct hopvec_" "struct released_hopvec_" copy "${definition}")
    string(APPEND code "${copy}@\n")
    string(REGEX MATCH "struct ${name} {[^}]*}" todays "${current}")
    field_names("${definition}" fields)
    field_names("${todays}" new_fields)
    foreach(field IN LISTS fields)
      list(POP_FRONT new_fields in_its_place)
      if(NOT in_its_place STREQUAL field)
        string(APPEND code "#error ${name} has ${in_its_place} in the place of ${field}\n")
      endif()
      string(APPEND code "SAME_FIELD(${name}, ${field})@\n")
    endforeach()
    foreach(field IN LISTS new_fields)
      string(APPEND code "NEW_FIELD(${name}, ${field})@\n")
    endforeach()
  endforeach()
  set(${result} "${code}" PARENT_SCOPE)
endfunction()

function(write_assertions current_header path)
  read_declarations(${RELEASED}/hopvec.h released)
  read_declarations(${current_header} current)
  set(code "#include \"${current_header}\"
#define FIELD(type, field) __typeof__(((struct type *)0)->field)
#define SAME_FIELD(type, field) _Static_assert( \\
    offsetof(struct type, field) == offsetof(struct released_##type, field) && \\
    __builtin_types_compatible_p(FIELD(type, field), FIELD(released_##type, field)), #field)
#define NEW_FIELD(type, field) _Static_assert( \\
    offsetof(struct type, field) >= sizeof(struct released_##type), #field \" is in old padding\")
")
  assert_structs("${released}" "${current}" structs)
  string(APPEND code "${structs}")

  string(REGEX MATCHALL "HOPVEC_[A-Z0-9_]+ = [0-9]+" values "${released}")
  foreach(value IN LISTS values)
    string(REPLACE "=" "==" value "${value}")
    string(APPEND code "_Static_assert(${value}, \"${value}\")@\n")
  endforeach()

  string(REGEX MATCHALL "#define HOPVEC_[A-Z_]+" macros "${released}")
  list(TRANSFORM macros REPLACE "#define (.*)" "#ifndef \\1\n#error \\1 has gone\n#endif\n")
  string(REGEX MATCHALL "#define HOPVEC_M(AX|IN)_[A-Z_]+ [0-9]+u?[ \n]" limits "${released}")
  list(TRANSFORM limits REPLACE "#define (HOPVEC_MAX[A-Z_]+) ([0-9]+).*"
                                "_Static_assert(\\1 >= \\2, \"\\1\")@\n")
  list(TRANSFORM limits REPLACE "#define (HOPVEC_MIN[A-Z_]+) ([0-9]+).*"
                                "_Static_assert(\\1 <= \\2, \"\\1\")@\n")

  # A function must be declared already, and then a declaration that differs is an error.
  string(REGEX MATCHALL "\nHOPVEC_API [^@]*@" functions "${released}")
  string(REGEX MATCHALL "\ntypedef [a-z]+ \\(\\*[^@]*@" callbacks "${released}")
  list(TRANSFORM functions REPLACE "^[^(]*[ *\n](hopvec_[a-z0-9_]+)\\(.*" "(void (*)(void))\\1,\n"
       OUTPUT_VARIABLE addresses)
  string(JOIN "" code "${code}" ${macros} ${limits} "void (*functions[])(void) = {\n" ${addresses}
         "}@" ${functions} ${callbacks} "\nint main(void) { return !functions[0]@ }\n")
  string(REPLACE "@" ";" code "${code}")
  file(WRITE ${path} "${code}")
endfunction()

function(compile source result)
  execute_process(COMMAND ${CC} -std=c11 ${ARGN} ${source} -o ${WORK}/program ${LIBRARY}
                  RESULT_VARIABLE failed ERROR_VARIABLE messages)
  set(${result} ${failed} PARENT_SCOPE)
  set(messages "${messages}" PARENT_SCOPE)
endfunction()

file(MAKE_DIRECTORY ${WORK})
write_assertions(${SOURCE}/include/hopvec.h ${WORK}/assertions.c)
compile(${WORK}/assertions.c failed)
if(failed)
  message(FATAL_ERROR "hopvec.h breaks programs written against ${RELEASED}:\n${messages}")
endif()

compile(${SOURCE}/tests/released/program.c failed -I${RELEASED})
if(NOT failed)
  get_filename_component(folder ${LIBRARY} DIRECTORY)
  file(REMOVE ${WORK}/index ${WORK}/copy)
  execute_process(COMMAND ${CMAKE_COMMAND} -E env LD_LIBRARY_PATH=${folder} ${WORK}/program
                  WORKING_DIRECTORY ${WORK} RESULT_VARIABLE failed ERROR_VARIABLE messages)
endif()
if(failed)
  message(FATAL_ERROR "a program built on ${RELEASED} fails:\n${messages}")
endif()

# The check itself: it must notice each kind of break, and let a field be appended.
function(try_change breaks old new)
  file(READ ${SOURCE}/include/hopvec.h header)
  string(REPLACE "${old}" "${new}" changed "${header}")
  file(WRITE ${WORK}/changed.h "${changed}")
  write_assertions(${WORK}/changed.h ${WORK}/changed.c)
  compile(${WORK}/changed.c failed)
  if(changed STREQUAL header OR (breaks AND NOT failed) OR (failed AND NOT breaks))
    message(FATAL_ERROR "the check is wrong about changing '${old}' to '${new}'\n${messages}")
  endif()
endfunction()
try_change(NO "} hopvec_cache_stats" "uint64_t more;\n} hopvec_cache_stats")
try_change(YES "HOPVEC_BUSY = 7" "HOPVEC_BUSY = 70")
try_change(YES "hopvec_warm(" "hopvec_preload(")
try_change(YES "hopvec_dim(const hopvec_index *index" "hopvec_dim(const hopvec_index *index, int more")
try_change(YES "uint32_t levels" "int32_t levels")
try_change(YES "bool exact;" "bool exact; bool in_the_padding;")
try_change(YES "void *context, uint64_t id)" "void *context, uint32_t id)")
try_change(YES "HOPVEC_MAX_DIM 16383" "HOPVEC_MAX_DIM 4096")
