/* The least DAT 1.2 program that needs the headers, libdat.so.1 and libdat2.so.2 beneath it. */
#include <dat/udat.h>

int main(void) {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia;
    return dat_ia_open("dapple-shm", 8, &evd, &ia) || dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
}
