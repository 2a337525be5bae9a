/* The core, compiled for the instruction set that BUILD_NAME names. */
#include "builds.h"
#include "plain.h"

#define ENTRY(result, name, parameters, arguments) name,
const struct build BUILD = {BUILD_NAME, FUNCTIONS(ENTRY)};
