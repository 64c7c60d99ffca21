#include "base/text/cures.h"

#include "base/size.h"

static const char *const NAMES[] = {[ASTRA_CURE_SIGNAL] = "input-kind",
                                    [ASTRA_CURE_TRANSLATIONS] = "translations",
                                    [ASTRA_CURE_DROP_VIEWS] = "drop-views",
                                    [ASTRA_CURE_BEAM_DRIFT] = "beam-drift",
                                    [ASTRA_CURE_PAD] = "pad",
                                    [ASTRA_CURE_EXTEND_VOLUME] = "extend-volume",
                                    [ASTRA_CURE_ITERATIONS] = "iterations",
                                    [ASTRA_CURE_ALIGN] = "align",
                                    [ASTRA_CURE_REVERSE_ROTATION] = "reverse-rotation",
                                    [ASTRA_CURE_TRANSPOSE_FRAMES] = "transpose-frames",
                                    [ASTRA_CURE_ZINGERS] = "zingers",
                                    [ASTRA_CURE_RINGS] = "rings",
                                    [ASTRA_CURE_BEAM_HARDENING] = "beam-hardening",
                                    [ASTRA_CURE_METAL] = "metal"};

const char *astra_cure_name(astra_cure cure) {
    return (unsigned)cure < (unsigned)COUNT_OF(NAMES) ? NAMES[cure] : NULL;
}

cure_list cures_listed(int64_t cures) {
    cure_list list = {""};
    for (astra_cure cure = 0; astra_cure_name(cure); ++cure) {
        const size_t used = strlen(list.text);
        if (cures & cure_bit(cure))
            text_format(list.text + used, sizeof list.text - used, "%s%s", used ? "," : "",
                        astra_cure_name(cure));
    }
    return list;
}
