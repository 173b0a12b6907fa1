DAT_1.2 {
    global:
        dat_*;
        dats_get_ia_handle;
    local:
        *;
};
