find_package(GTest REQUIRED)

# One program per layer, so that a change rebuilds and relinks little.
function(sluice_unit_tests layer)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/${layer}/*.cpp)
  add_executable(${layer}_tests ${sources})
  target_link_libraries(${layer}_tests PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  target_compile_definitions(${layer}_tests PRIVATE SLUICE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_test(NAME ${layer} COMMAND ${layer}_tests --gtest_brief=1)
endfunction()

sluice_unit_tests(config sluice_config)
sluice_unit_tests(routing sluice_routing)
sluice_unit_tests(proxy sluice_net)

add_subdirectory(simulation)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)
