# `cmake --install build`, and the Debian package: `cpack --config build/CPackConfig.cmake -B build`.
include(GNUInstallDirs)

install(TARGETS sluice)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/sluice.service DESTINATION lib/systemd/system)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/sluice.yaml deploy/monitoring/alerts.yaml deploy/monitoring/dashboard.json
        DESTINATION ${CMAKE_INSTALL_DATADIR}/sluice)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR})
# Only the package writes to /etc, where dpkg guards the operator's edits.
install(FILES ${CMAKE_CURRENT_LIST_DIR}/sluice.yaml DESTINATION /etc/sluice COMPONENT table EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} sluice Unspecified / ${PROJECT_BINARY_DIR} sluice table /)
set(CPACK_PACKAGE_CONTACT "The Sluice project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "caching proxy for Redis and Memcached fleets")
set(CPACK_PACKAGE_DESCRIPTION "Shards keys over pools of servers, for clients that need no change.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_DEPENDS passwd)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst prerm postrm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
include(CPack)
