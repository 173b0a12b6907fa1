DAT_2.0 {
    global:
        dat_*;
        dats_get_ia_handle;
    local:
        *;
};

DAPPLE_TAGGED_1 {
    global:
        dapple_tag_*;
};

/* For Dapple's own libdat.so.1. These may change in any release. */
DAPPLE_PRIVATE {
    global:
        dapple_dat1_*;
};
