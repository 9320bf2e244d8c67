# Joins the page's three files into one string in the binary.
block()
  foreach(part html css js)
    set(file ${CMAKE_CURRENT_LIST_DIR}/page.${part})
    file(READ ${file} ${part})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  endforeach()
  string(REPLACE "/* page.css */" "${css}" html "${html}")
  string(REPLACE "/* page.js */" "${js}" html "${html}")
  file(CONFIGURE OUTPUT status_page.cpp @ONLY CONTENT [[
#include "proxy/admin/reports.h"
const std::string_view sluice::admin::status_page = R"page(@html@)page";
]])
  target_sources(sluice_admin PRIVATE ${PROJECT_BINARY_DIR}/status_page.cpp)
endblock()
