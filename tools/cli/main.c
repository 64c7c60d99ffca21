#include "common/cli.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} COMMANDS[] = {
    {"reconstruct", command_reconstruct, "Turn a scan into a volume"},
    {"sweep", command_sweep, "Try a grid of settings on one scan, and score them"},
    {"batch", command_batch, "Reconstruct many scans"},
    {"info", command_info, "Show what a scan holds, and what looks wrong"},
    {"preprocess", command_preprocess, "Save a scan's corrected views"},
    {"stitch", command_stitch, "Join scans that lie above or beside each other"},
    {"simulate", command_simulate, "Write a raw scan of a phantom, with its true volume"},
    {"project", command_project, "Write the scan that a volume would give"},
    {"edges", command_edges, "Write a volume's Sobel gradient"},
    {"segment", command_segment, "Label and measure the grains or pores in a volume"},
    {"tessellate", command_tessellate, "Cut a volume into centroidal Voronoi cells"},
    {"selftest", command_selftest, "Check accuracy and adjointness on this machine"},
    {"bench", command_bench, "Time the standard cases on this machine"},
};
enum { COMMAND_COUNT = sizeof COMMANDS / sizeof COMMANDS[0] };

static int print_commands(void) {
    printf("usage: astra-c COMMAND [OPTIONS]\n\n");
    for (int i = 0; i < COMMAND_COUNT; ++i)
        printf("  %-13s%s\n", COMMANDS[i].name, COMMANDS[i].summary);
    printf("\n`astra-c COMMAND --help` lists a command's options; `astra-c --version`, the "
           "version.\n");
    return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv) {
    const char *word = argc > 1 ? argv[1] : "";
    if (strcmp(word, "--version") == 0) {
        printf("astra_c %s\n", astra_version());
        return EXIT_SUCCESS;
    }
#ifdef ONLY_RECONSTRUCT
    const bool only_reconstruct = true;
#else
    const bool only_reconstruct = false;
#endif
    if (only_reconstruct)
        return command_reconstruct(argc - 1, argv + 1);
    for (int i = 0; i < COMMAND_COUNT; ++i)
        if (strcmp(word, COMMANDS[i].name) == 0)
            return COMMANDS[i].run(argc - 2, argv + 2);
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0)
        return print_commands();
    if (argc > 1)
        complain("there is no command \"%s\"; see astra-c --help", word);
    else
        complain("give a command, such as reconstruct; see astra-c --help");
    return EXIT_BAD_INPUT;
}

/* A virtual data set may have thousands of sources. If this fails, its refusal says so. */
static void allow_many_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int main(int argc, char **argv) {
    allow_many_files();
    const int status = dispatch(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    complain("cannot write to standard output");
    return status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}
