# confirm_FOLDER NAME shows the fault in corpus/cases/FOLDER/NAME.json with that framework alone.
# For the other libraries, `quantcheck export` writes such a program.
foreach(framework torch tflite)
  set(prefix "${QUANTCHECK_FRAMEWORKS}/${framework}")
  if(EXISTS "${prefix}/installed")
    file(GENERATE OUTPUT confirm_${framework} CONTENT
"#!/bin/sh
exec '${prefix}/bin/python' '${CMAKE_CURRENT_SOURCE_DIR}/${framework}_faults.py' \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
  endif()
endforeach()
