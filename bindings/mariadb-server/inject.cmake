# Puts hopvec into a build of MariaDB 11.8, and leaves its source folder untouched. Configure with
#   -DCMAKE_PROJECT_MariaDB_INCLUDE=<this file> -DHOPVEC_LIBRARIES=<a build of hopvec>
# -DHOPVEC_REPLACES_MHNSW=OFF gives the unmodified server from the same build folder.
option(HOPVEC_REPLACES_MHNSW "Run VECTOR INDEX on hopvec" ON)
set(HOPVEC_PART ${CMAKE_CURRENT_LIST_DIR})

function(hopvec_drop_source target name)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources EXCLUDE REGEX "(^|/)${name}$")
  set_target_properties(${target} PROPERTIES SOURCES "${sources}")
endfunction()

# Builds an edited copy of a file in its place. Each pair of further arguments is a pattern, which
# must match exactly once, and its replacement.
function(hopvec_edit target file)
  set(original ${CMAKE_SOURCE_DIR}/${file})
  get_filename_component(name ${file} NAME)
  file(READ ${original} text)
  foreach(at RANGE 3 ${ARGC} 2)
    math(EXPR pattern "${at} - 1")
    string(REGEX REPLACE "${ARGV${pattern}}" "<hopvec>" marked "${text}")
    string(REGEX MATCHALL "<hopvec>" matches "${marked}")
    list(LENGTH matches count)
    if(NOT count EQUAL 1)
      message(FATAL_ERROR "hopvec needs MariaDB 11.8.9 or one like it. "
                          "${file} has ${count} matches, not one, for: ${ARGV${pattern}}")
    endif()
    string(REGEX REPLACE "${ARGV${pattern}}" "${ARGV${at}}" text "${text}")
  endforeach()
  set(copy ${CMAKE_BINARY_DIR}/hopvec/${name})
  file(WRITE ${copy}.new "#include \"${HOPVEC_PART}/hooks.h\"\n#line 1 \"${original}\"\n${text}")
  configure_file(${copy}.new ${copy} COPYONLY) # An unchanged copy keeps its date.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  hopvec_drop_source(${target} ${name})
  set_property(TARGET ${target} APPEND PROPERTY SOURCES ${copy})
endfunction()

function(hopvec_inject)
  if(NOT MYSQL_BASE_VERSION STREQUAL "11.8")
    message(FATAL_ERROR "hopvec needs MariaDB 11.8, and this is ${MYSQL_BASE_VERSION}")
  endif()

  # hooks.h says what these are for.
  hopvec_edit(sql sql/handler.cc "mhnsw_hlindex_table_def\\(thd, ref_length\\)"
              "hopvec_refuses(thd, &share, ref_length) ? null_clex_str : \\0")
  hopvec_edit(sql sql/sql_base.cc
              "open_table_from_share\\(in_use, s->hlindex,[^)\n]*\n[^)]*\\)"
              "hopvec_cannot_open(this, table)\n"
              "mhnsw_invalidate\\(this, record.1.[^\n]*\n[^\n]*mhnsw_insert\\([^)]*\\)"
              "hopvec_update(this)\n")
  # The second drops the hidden table last, so that a DROP that a foreign key refuses leaves it.
  set(step "debug_crash_here..ddl_log_drop_before_delete")
  hopvec_edit(sql sql/sql_table.cc "index_drop_count \\|\\| ha_alter_info->index_add_count"
              "\\0 || hopvec_needs_copy(table, ha_alter_info)"
              "(${step}_hlindex.[^\"]*)(${step}_table.[^}]*})"
              "\\2 if (error <= 0 || non_existing_table_error(error)) { \\1 }")
  # The last two mend InnoDB's handling of hidden tables. It would take one with other columns for
  # corrupt, and not let ALTER replace it. And it would look in it for a dropped foreign key.
  hopvec_edit(innobase storage/innobase/handler/ha_innodb.cc "case HA_EXTRA_NO_KEYREAD:"
              "case HOPVEC_EXTRA_READS_SNAPSHOT: return m_prebuilt->select_lock_type == LOCK_NONE; \\0"
              "ib_table->file_unreadable = true.[\n\t ]*ib_table->corrupted = true."
              "if (!is_hlindex(norm_name)) { \\0 }"
              "RENAME_ALTER_COPY" "strstr(from, \"#i#\") ? RENAME_REBUILD : \\0")
  # A writer would lock the gap at a page's edge against the others: on its way to the page's first
  # entry, and when the page splits there.
  hopvec_edit(innobase storage/innobase/row/row0sel.cc "\n\t\tif \\(set_also_gap_locks"
              "\\0 && !strstr(index->table->name.m_name, \"#i#\")")
  hopvec_edit(innobase storage/innobase/lock/lock0lock.cc
              "\\((lock_trx->isolation_level > TRX_ISO_READ_COMMITTED) \\|\\|"
              "((\\1 && !strstr(lock->index->table->name.m_name, \"#i#\")) ||")

  file(GLOB sources CONFIGURE_DEPENDS ${HOPVEC_PART}/*.cpp)
  get_filename_component(root ${HOPVEC_PART}/../.. ABSOLUTE)
  hopvec_drop_source(sql vector_mhnsw.cc)
  set_property(TARGET sql APPEND PROPERTY SOURCES ${sources})
  set_source_files_properties(${sources} TARGET_DIRECTORY sql PROPERTIES
                              INCLUDE_DIRECTORIES "${root};${root}/include")
  foreach(property LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
    set_property(TARGET sql APPEND PROPERTY ${property}
                 ${HOPVEC_LIBRARIES}/bindings/versioned/libhopvec_versioned.a
                 ${HOPVEC_LIBRARIES}/src/libhopvec.a)
  endforeach()
endfunction()

if(HOPVEC_REPLACES_MHNSW)
  cmake_language(DEFER CALL hopvec_inject) # Once MariaDB has declared its targets.
endif()
