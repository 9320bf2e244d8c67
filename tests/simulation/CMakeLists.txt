# Whole proxies and model servers in one thread, on a virtual clock. Any test program may link it.
sluice_layer(sluice_rig tests/simulation/rig sluice_protocol)

file(GLOB cases CONFIGURE_DEPENDS cases/*.cpp)
add_executable(simulation_tests ${cases})
target_link_libraries(simulation_tests PRIVATE sluice_rig GTest::gmock GTest::gtest_main)
add_test(NAME simulation_cases COMMAND simulation_tests --gtest_brief=1)

file(GLOB seeded CONFIGURE_DEPENDS seeded/*.cpp)
add_executable(simulate ${seeded})
target_link_libraries(simulate PRIVATE sluice_rig)
add_test(NAME simulation_seeds COMMAND simulate 1 300)
