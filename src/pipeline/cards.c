#include "pipeline/cards.h"

#include "recon/fbp.h"

/* Of what is free, for kernels that have not been loaded yet, and for rounding up. */
static const double SPARE_SHARE = 0.04, SPARE_BYTES = 128 << 20;

static int times_named(const card_set *cards, int index) {
    int times = 0;
    for (int i = 0; i < cards->count; ++i)
        times += cards->indices[i] == index;
    return times;
}

card_set cards_asked(const astra_settings *s) {
    if (s->device.device == ASTRA_DEVICE_CPU)
        return (card_set){0};
    card_set cards = {1 + s->device.more_cards, 1, {s->device.cuda_index}};
    memcpy(cards.indices + 1, s->device.more_indices, sizeof s->device.more_indices);
    for (int i = 0; i < cards.count; ++i)
        cards.most_named = (int)max64(cards.most_named, times_named(&cards, cards.indices[i]));
    cards.is_limited = s->gpu_memory_limit > 0;
    cards.bytes = (given_or(s->gpu_memory_limit, INT64_MAX) - CARD_OVERHEAD) / cards.most_named;
    return cards;
}

astra_context_options cards_place(const card_set *cards, int place, int threads) {
    if (cards->count == 0)
        return (astra_context_options){ASTRA_DEVICE_CPU, .threads = threads};
    return (astra_context_options){ASTRA_DEVICE_CUDA, cards->indices[place], .threads = threads};
}

/* cuFFT prepares each length when it first meets it, so this plans the one that FBP is likely to
 * want. */
static astra_status load_fft(astra_context *context, const problem *job, astra_error *error) {
    device *card = context->device;
    if (!problem_is_fbp(job) && !starts_from_fbp(job->settings)) {
        image_transform *transform = NULL;
        const astra_status status =
            isnan(job->settings->paganin)
                ? ASTRA_OK
                : card->backend->create_transform(card, (astra_shape){1, 2, 2}, &transform, error);
        if (transform)
            transform->destroy(transform);
        return status;
    }
    return fbp_warm_up(context, job->geometry, &job->box.grid, error);
}

static astra_status size_up(card_set *cards, int place, astra_context *context, const problem *job,
                            astra_error *error) {
    astra_error why;
    if (load_fft(context, job, &why) == ASTRA_NO_DEVICE) /* any other failure will come again */
        return FAIL(error, why.status, "%s", why.message);
    int64_t free_bytes = 0;
    TRY(astra_context_free_memory(context, &free_bytes, error));
    free_bytes -= cards->other_users * CARD_OVERHEAD;
    const int64_t share = (int64_t)((1 - SPARE_SHARE) * (double)free_bytes - SPARE_BYTES) /
                          (times_named(cards, cards->indices[place]) + cards->other_users);
    cards->is_limited &= cards->bytes <= share;
    cards->bytes = min64(cards->bytes, share);
    if (place == 0)
        text_format(cards->model, sizeof cards->model, "%s", astra_context_description(context));
    return ASTRA_OK;
}

astra_status cards_start(card_set *cards, const problem *job, astra_error *error) {
    astra_error why = {ASTRA_OK};
    astra_status status = ASTRA_OK;
    for (int place = 0; place < cards->count && status == ASTRA_OK; ++place) {
        const astra_context_options options = cards_place(cards, place, 1);
        astra_context *context = NULL;
        status = astra_context_create(&options, &context, &why);
        if (status == ASTRA_OK)
            status = size_up(cards, place, context, job, &why);
        astra_context_destroy(context);
    }
    if (status == ASTRA_OK)
        return ASTRA_OK;
    *cards = (card_set){.absent = why};
    const astra_settings *s = job->settings;
    return s->device.device == ASTRA_DEVICE_AUTO || s->dry_run
               ? ASTRA_OK
               : FAIL(error, status, "%s", why.message);
}
