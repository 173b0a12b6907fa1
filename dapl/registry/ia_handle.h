#pragma once

#include <dat2/udat.h>

// Turns the handle that a provider knows an open IA by into the program's, or the reverse. Every
// registry exports it for providers to call, though no public header declares it.
extern "C" [[gnu::visibility("default")]] DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE ia,
                                                                        DAT_IA_HANDLE* counterpart);
