{
    global:
        dat_provider_init;
        dat_provider_fini;
    local:
        *;
};
