/* An XML file whose settings are attributes. */
#pragma once

#include "io/text/ini_file.h"

/* Each attribute's section is its element, after that one's parent: "conebeam/profile". */
astra_status xml_read_attributes(const char *path, ini_file *made, astra_error *error);
