/* How a provider library and the registry find each other. */
#ifndef _DAT_REGISTRY_H_
#define _DAT_REGISTRY_H_

#include <dat/udat.h>
#include <dat/udat_redirection.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These stay public in code that is built with -fvisibility=hidden. */
#pragma GCC visibility push(default)

/*
 * A provider library exports this function. The registry calls it before it first opens an IA,
 * with the instance data from the IA's dat.conf line, and it calls dat_registry_add_provider.
 */
typedef void (*DAT_PROVIDER_INIT_FUNC)(const DAT_PROVIDER_INFO* info, const char* instance_data);
#define DAT_PROVIDER_INIT_FUNC_NAME dat_provider_init
#define DAT_PROVIDER_INIT_FUNC_STR "dat_provider_init"

/* Its counterpart, called before the library is unloaded. */
typedef void (*DAT_PROVIDER_FINI_FUNC)(const DAT_PROVIDER_INFO* info);
#define DAT_PROVIDER_FINI_FUNC_NAME dat_provider_fini
#define DAT_PROVIDER_FINI_FUNC_STR "dat_provider_fini"

/* Serves the IA that `info` describes from `provider`, which must last until it is removed. */
DAT_RETURN dat_registry_add_provider(const DAT_PROVIDER* provider, const DAT_PROVIDER_INFO* info);

/* Fails while the IA is open. */
DAT_RETURN dat_registry_remove_provider(const DAT_PROVIDER* provider,
                                        const DAT_PROVIDER_INFO* info);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
