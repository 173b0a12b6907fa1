/* Settings come from the environment, so that one verifier serves every run. */
c_decl {
    \#include <stdlib.h>
    \#define SETTING(name) atoi(getenv(name))
}

/* 0 for the code as it is, or else one of the model's deliberate mistakes. */
local byte flaw;

/* The verifier prints the failed assertion, and so the name of the harm. */
#define forbid(harm, happened) harm = (happened); assert(!harm)
