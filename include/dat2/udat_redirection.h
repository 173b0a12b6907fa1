/* The provider table under its user-space name. With no kernel variant, one header holds it all. */
#ifndef _UDAT_REDIRECTION_H_
#define _UDAT_REDIRECTION_H_

#include <dat2/dat_redirection.h>

#endif
