/* Preloaded into Slurm's daemons and mpirun, which would else listen on every interface. */
#include <netinet/in.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("default"))) int bind(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len) {
    struct sockaddr_in near;
    const void *taken = addr.__sockaddr__;
    if (addr.__sockaddr__->sa_family == AF_INET && len >= sizeof near) {
        memcpy(&near, taken, sizeof near);
        near.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        taken = &near;
        len = sizeof near;
    }
    return (int)syscall(SYS_bind, fd, taken, len);
}
