// Preloaded, it makes every file seem to be on NFS, where locks do not reach other hosts.

#include <sys/file.h>
#include <sys/vfs.h>

__attribute__((visibility("default"))) int statfs(const char* path, struct statfs* facts) {
    (void)path;
    *facts = (struct statfs){.f_type = 0x6969};
    return 0;
}

__attribute__((visibility("default"))) int flock(int file, int operation) {
    (void)file;
    (void)operation;
    return 0;
}
