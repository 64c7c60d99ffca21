/* Settings as text. One table of options describes a settings struct, and feeds a command's flags,
 * its help and the record in its output. A table ends with an option that has no name. */
#ifndef ASTRA_C_OPTION_H
#define ASTRA_C_OPTION_H

#include <astra_c/context.h>

ASTRA_BEGIN_C

/* `first` up to, but not including, `end`. An end of 0 is the end of whatever is counted. */
typedef struct astra_range {
    int64_t first, end;
} astra_range;

/* Every `step`th of such a range. A step of 0 is 1. */
typedef struct astra_stride {
    int64_t first, end, step;
} astra_stride;

/* A switch that, unset, follows the scan. */
typedef enum astra_toggle {
    ASTRA_TOGGLE_UNSET = 0,
    ASTRA_TOGGLE_OFF,
    ASTRA_TOGGLE_ON
} astra_toggle;

enum { ASTRA_MOST_NUMBERS = 6 };

/* They stand for "auto" in a count or a weight, and for "shared" after the NaN of an interval. */
enum { ASTRA_AUTO = -1, ASTRA_SHARED = -2 };

typedef struct astra_device_choice {
    astra_device device;
    int cuda_index;
    int more_cards, more_indices[ASTRA_MOST_CARDS - 1]; /* where an option takes several */
    bool is_numbered; /* it was cuda:0 rather than cuda, which leaves a team to pick its GPUs */
} astra_device_choice;

/* Each comment gives the field's type, and the value that means "not set". */
typedef enum astra_option_type {
    ASTRA_OPTION_SWITCH,         /* bool; see off_offset */
    ASTRA_OPTION_TOGGLE,         /* astra_toggle */
    ASTRA_OPTION_COUNT,          /* int64_t above 0; 0 */
    ASTRA_OPTION_COUNT_OR_AUTO,  /* the same, or ASTRA_AUTO */
    ASTRA_OPTION_WEIGHT,         /* double of 0 or more, or ASTRA_AUTO; NaN */
    ASTRA_OPTION_SIZES,          /* int64_t[3], written A,B or A,B,C; 0 */
    ASTRA_OPTION_RANGE,          /* astra_range, written A:B; 0:0 */
    ASTRA_OPTION_STRIDE,         /* astra_stride, written A:B or A:B:STEP; 0:0:0 */
    ASTRA_OPTION_NUMBER,         /* double; NaN */
    ASTRA_OPTION_NUMBER_OR_AUTO, /* double; NaN, written "auto" */
    ASTRA_OPTION_NUMBERS,        /* double[ASTRA_MOST_NUMBERS], written A,B,... or "auto"; NaN */
    ASTRA_OPTION_INTERVAL,       /* double[2], written LOW,HIGH, "auto" or "shared"; NaN */
    ASTRA_OPTION_LENGTH,         /* double in mm above 0, written with or without a unit; NaN */
    ASTRA_OPTION_OFFSET,         /* the same, of either sign or 0; NaN */
    ASTRA_OPTION_LENGTHS,        /* double[3] of lengths, written A or A,B,C; NaN */
    ASTRA_OPTION_POINT,          /* double[3] of offsets, written A,B or A,B,C; NaN */
    ASTRA_OPTION_CHOICE,  /* an enum that counts from 0; "a/b" is one choice with two names */
    ASTRA_OPTION_DEVICE,  /* astra_device_choice */
    ASTRA_OPTION_DEVICES, /* the same, with any number of GPUs */
    ASTRA_OPTION_BYTES,   /* int64_t above 0, written such as 512M; 0 */
    ASTRA_OPTION_TEXT,    /* const char *, borrowed; NULL */
    ASTRA_OPTION_NUMBER_OR_WORD, /* double; NaN, written as the first of the choices in `value` */
    ASTRA_OPTION_SIDES,          /* as LENGTHS, for settings that have no astra_setup */
    ASTRA_OPTION_WHOLE,          /* int64_t of 0 or more; 0 */
    ASTRA_OPTION_AMOUNT,         /* double of 0 or more; 0 */
    ASTRA_OPTION_LEVELS /* double[ASTRA_MOST_NUMBERS]: rising numbers, or one that counts them; NaN
                         */
} astra_option_type;

typedef struct astra_option {
    const char *name;
    astra_option_type type;
    size_t offset; /* of its field in the settings */
    /* As the help shows it. For a choice, the choices between bars; and [N=16] for a count that is
     * 16 where a flag has none. */
    const char *value;
    const char *help;
    /* Above 0 for a switch or a choice that is left to the scan while it is zero: the offset of the
     * bool that turns it off. */
    size_t off_offset;
    int64_t reserved[1];
} astra_option;

/* Whether its flag takes no value. */
ASTRA_API bool astra_option_is_switch(const astra_option *option);

/* NULL if the table has no such option. */
ASTRA_API const astra_option *astra_option_find(const astra_option *table, const char *name);

/* Sets the option's field from `text`. A switch takes "true" or "false". Settings that have
 * a length, an offset or a point must begin with an astra_setup, which notes how it was typed. */
ASTRA_API astra_status astra_option_parse(const astra_option *option, const char *text,
                                          void *settings, astra_error *error);

/* The field as text that parses back to it, or "" where it is not set. */
ASTRA_API void astra_option_format(const astra_option *option, const void *settings, char *text,
                                   size_t size);

typedef struct astra_config_entry {
    const astra_option *option;
    const char *value; /* that astra_option_parse accepts */
} astra_config_entry;

typedef struct astra_config {
    int64_t count;
    astra_config_entry *entries;
    char *text; /* that the values lie in, so settings that took one must not outlive it */
} astra_config;

/* Reads a file of `name = value` lines, whose names are in `table`; docs/scans.md has its forms. */
ASTRA_API astra_status astra_config_read(const char *path, const astra_option *table,
                                         astra_config *config, astra_error *error);
ASTRA_API void astra_config_release(astra_config *config);

ASTRA_END_C
#endif
