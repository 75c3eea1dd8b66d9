# Lists the files *_SUFFIX.c in and below FOLDER as lines of FAMILY(name) in the generated header
# HEADER, so that adding a family of ops or kernels is adding a file.
function(graphfuse_list_families folder suffix header)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${folder}/*_${suffix}.c)
  list(TRANSFORM files REPLACE "^.*/(.*)_${suffix}\\.c$" "FAMILY(\\1)\n")
  list(SORT files)
  list(JOIN files "" lines)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${header} CONTENT "${lines}")
endfunction()
