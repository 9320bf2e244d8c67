# Declared in every build, so that the linter reads them. They link only with SLUICE_FUZZ; see scripts/fuzz.
sluice_layer(sluice_fuzz tests/fuzz/targets sluice_protocol)

add_custom_target(fuzzers)
foreach(name redis_requests redis_replies memcached_requests memcached_replies journal route_table)
  add_executable(fuzz_${name} entry.cpp)
  target_compile_definitions(fuzz_${name} PRIVATE SLUICE_FUZZ_TARGET=${name})
  target_link_libraries(fuzz_${name} PRIVATE sluice_fuzz)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
