# A sanitizer's own memory would be counted too.
if(NOT GRAPHFUSE_SANITIZE)
  add_test(NAME resident_memory_test
           COMMAND python3 -B ${CMAKE_CURRENT_LIST_DIR}/memory.py $<TARGET_FILE:graphfuse>)
  set_tests_properties(resident_memory_test PROPERTIES TIMEOUT 300)
endif()
