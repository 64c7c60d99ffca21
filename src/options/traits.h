/* What each option of astra_settings affects. Nothing else lists options by name. */
#pragma once

#include <astra_c/option.h>

/* The first thing that must be made anew when it changes. */
typedef enum option_stage {
    STAGE_SCAN,       /* the scan is opened and checked again */
    STAGE_CLEANING,   /* a correction that the search for the centre sees too */
    STAGE_CORRECTION, /* any other */
    STAGE_METHOD,
    STAGE_VARIANT,    /* it may differ among the slices of one slab */
    STAGE_ITERATIONS, /* one run passes through all its values */
    STAGE_GRID,
    STAGE_FILES, /* how a reconstruction is saved */
    STAGE_MASK = 15
} option_stage;

typedef enum option_trait {
    KEEPS_RESULT = 1 << 4, /* it only changes where or how fast that is made */
    NEEDS_FILES = 1 << 5,  /* so a live run has no use for it */
    CUTS_SLABS = 1 << 6,   /* which a live run cannot */
    OF_COMMAND = 1 << 7,   /* rather than of one volume */
    AFFECTS_PADDING = 1 << 8,
    ALIGNS = 1 << 9,        /* a wrong value blurs the picture, so sharpness can judge it */
    CHANGES_VIEWS = 1 << 10 /* so that the residuals of two values do not compare */
} option_trait;

/* For an option that only a method with this method_feature reads. */
#define NEEDS(feature) ((int64_t)(feature) << 16)

/* A stage, traits and needs lie together in the word that astra_option keeps for the library. */
static inline option_stage option_stage_of(const astra_option *option) {
    return (option_stage)(option->reserved[0] & STAGE_MASK);
}

static inline bool option_has(const astra_option *option, option_trait trait) {
    return option->reserved[0] & trait;
}

static inline bool changes_result(const astra_option *option) {
    return !option_has(option, KEEPS_RESULT);
}

static inline unsigned option_needs(const astra_option *option) {
    return (unsigned)(option->reserved[0] >> 16);
}
