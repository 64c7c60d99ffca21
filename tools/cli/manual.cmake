# Writes the man page to OUTPUT. Its commands and flags are those of PROGRAM's own help.
function(help_of text)
  execute_process(COMMAND ${PROGRAM} ${ARGN} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  set(${text} "${help}" PARENT_SCOPE)
endfunction()

help_of(overview)
string(REGEX MATCHALL "\n  [a-z]+" names "${overview}")
list(TRANSFORM names STRIP)
foreach(name IN LISTS names)
  help_of(text ${name})
  string(REGEX REPLACE "^usage: ([^\n]*)\n\n" ".SS \"\\1\"\n" text "${text}")
  string(REGEX REPLACE "\n\nEvery switch[^\n]*" "" text "${text}")
  # A flag, its value if it has one, and its help, which may be on the next line.
  string(REGEX REPLACE "\n+  (--[a-z0-9-]+)([ =][^ \n]*)[ \n]+" "\n.TP\n\\\\fB\\1\\\\fR\\2\n\\\\&" text "${text}")
  string(REPLACE "-" "\\-" text "${text}")
  string(REPLACE "|" "|\\:" text "${text}") # a long list of choices may break there
  string(APPEND commands "${text}")
endforeach()
string(STRIP "${commands}" commands)
configure_file(${CMAKE_CURRENT_LIST_DIR}/astra-c.1.in ${OUTPUT} @ONLY)
file(TOUCH ${OUTPUT})
