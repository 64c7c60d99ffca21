#include "request/request.h"

#include "base/host.h"
#include "base/text/choice.h"
#include "io/readers/readers.h"
#include "options/option.h"
#include "output/output.h"
#include "prep/chain.h"
#include "recon/methods/methods.h"

#include <unistd.h>

enum { MOST_ITERATIONS = 10000000 };

static astra_status check_values(const astra_settings *s, astra_error *error) {
    REQUIRE(!(s->min > s->max), error, "--min (%g) is above --max (%g)", s->min, s->max);
    REQUIRE(!(s->relaxation <= 0 || s->relaxation >= 2), error,
            "--relaxation is %g; it converges only above 0 and below 2", s->relaxation);
    REQUIRE(s->iterations <= MOST_ITERATIONS, error, "--iterations is %" PRId64 "; the limit is %d",
            s->iterations, MOST_ITERATIONS);
    REQUIRE(!(s->tolerance < 0 || s->tolerance >= 1), error,
            "--tolerance is %g; it is a share of the volume's norm, such as 1e-3", s->tolerance);
    REQUIRE(!(s->huber_delta <= 0), error,
            "--huber-delta is %g; it is a step in attenuation, above 0", s->huber_delta);
    REQUIRE(!(s->checkpoint_interval < 0), error,
            "--checkpoint-interval is %g; it must be 0 or more seconds", s->checkpoint_interval);
    return ASTRA_OK;
}

static const prior_info *prior_of(const astra_settings *s) {
    return method_prior(&(astra_solver_options){s->algorithm, .prior = s->prior});
}

static unsigned features_in_use(const astra_settings *s) {
    const unsigned own = method_of(s->algorithm)->features;
    return (own & (prior_of(s)->features | ~(unsigned)TAKES_PRIOR_OPTIONS)) |
           (starts_from_fbp(s) ? FBP_METHOD.features & TAKES_FILTER : 0);
}

/* Such as "--algorithm sirt or sart", or "any --algorithm but cgls". */
static void name_methods_with(unsigned feature, char *text, size_t size) {
    int all = 0, users = 0;
    for (; method_of((astra_algorithm)all); ++all)
        users += (method_of((astra_algorithm)all)->features & feature) != 0;
    const bool names_users = users < all - 1;
    text_format(text, size, "%s", names_users ? "--algorithm" : "any --algorithm but");
    for (int i = 0, left = names_users ? users : 1; i < all; ++i) {
        if (names_users != ((method_of((astra_algorithm)i)->features & feature) != 0))
            continue;
        int length = 0;
        const char *name = choice_at(METHOD_NAMES, i, &length);
        --left;
        text_append(text, size, " %.*s%s", length, name,
                    left > 1                  ? ","
                    : left == 1               ? " or"
                    : feature == TAKES_FILTER ? ", or --init fbp"
                                              : "");
    }
}

static void name_priors_with(const recon_method *method, unsigned feature, char *text,
                             size_t size) {
    text_format(text, size, "--prior");
    for (astra_prior prior = ASTRA_PRIOR_AUTO + 1; prior_named(prior); ++prior)
        if (method_takes_prior(method, prior_named(prior)) &&
            prior_named(prior)->features & feature)
            text_append(text, size, "%s %s", strchr(text, ' ') ? " or" : "",
                        prior_named(prior)->name);
}

static void drop_unsuited_prior(astra_settings *s, const astra_observer *observer) {
    const prior_info *prior = prior_named(s->prior);
    if (!prior || method_takes_prior(method_of(s->algorithm), prior))
        return;
    WARN(observer, "--prior has no effect: %s is for --algorithm %s", prior->name,
         prior_is_smooth(prior) ? "lbfgs" : "tv or discrete");
    s->prior = ASTRA_PRIOR_AUTO;
}

static void drop_unused(astra_settings *s, const astra_observer *observer) {
    const astra_settings defaults = astra_settings_defaults();
    const unsigned own = method_of(s->algorithm)->features, in_use = features_in_use(s);
    for (const astra_option *option = astra_settings_options(); option->name; ++option) {
        const unsigned needed = option_needs(option);
        if (!(needed & ~in_use) || !option_reset(option, s, &defaults))
            continue;
        char users[128];
        name_priors_with(method_of(s->algorithm), needed, users, sizeof users);
        if (!(needed & own))
            name_methods_with(needed, users, sizeof users);
        WARN(observer, "--%s has no effect: it is for %s", option->name, users);
    }
}

astra_status request_resolve_method(astra_settings *s, const astra_observer *observer,
                                    astra_error *error) {
    TRY(check_values(s, error));
    if (s->device.device == ASTRA_DEVICE_CPU && s->gpu_memory_limit)
        WARN(observer, "--gpu-memory-limit has no effect: it is for --device cuda");
    if (s->init && strcmp(s->init, "zero") == 0)
        s->init = NULL;
    const recon_method *method = method_of(s->algorithm);
    const bool names_own_prior = method->prior && method->prior == prior_named(s->prior);
    if (names_own_prior)
        s->prior = ASTRA_PRIOR_AUTO;
    drop_unsuited_prior(s, observer);
    drop_unused(s, observer);
    REQUIRE(!s->support || !s->volume_mask, error,
            "--support makes a mask of its own; leave out --volume-mask");
    REQUIRE(s->time_regularization == 0 || (s->init && !starts_from_fbp(s)), error,
            "--time-regularization needs the volume before this one; give it as --init, or use "
            "batch --series");
    if ((method->is_regularized || names_own_prior) && features_in_use(s) & TAKES_REGULARIZATION)
        s->regularization = or_else(s->regularization, ASTRA_AUTO);
    return ASTRA_OK;
}

static bool names_gpus(astra_device_choice choice) {
    return choice.is_numbered || choice.cuda_index > 0 || choice.more_cards > 0;
}

/* GPUs that were named go round the ranks of a host, and else all its GPUs do. */
static int count_shared_gpus(astra_device_choice choice) {
    return names_gpus(choice) ? 1 + choice.more_cards : (int)max64(context_count_gpus(), 1);
}

int request_gpu_sharers(const astra_settings *given, const astra_team *team) {
    if (team->size == 1 || given->device.device == ASTRA_DEVICE_CPU || given->gpu_memory_limit)
        return 1;
    const int count = count_shared_gpus(given->device);
    return (int)ceil_div(team->size_on_host - team->rank_on_host % count, count);
}

static astra_status share_host(astra_settings *s, const astra_team *team, astra_error *error) {
    CHECK_ROOM(team, astra_team, error);
    REQUIRE(team->rank >= 0 && team->rank < team->size && team->rank_on_host >= 0 &&
                team->rank_on_host < team->size_on_host && team->gather,
            error, "a team needs ranks from 0 to below its sizes, and a gather function");
    const int64_t fair_cores = max64(sysconf(_SC_NPROCESSORS_ONLN) / team->size_on_host, 1);
    s->threads = given_or(s->threads, min64(host_cores(), fair_cores));
    astra_device_choice *choice = &s->device;
    const int place =
        choice->device == ASTRA_DEVICE_CPU ? 0 : team->rank_on_host % count_shared_gpus(*choice);
    if (place > 0)
        choice->cuda_index = names_gpus(*choice) ? choice->more_indices[place - 1] : place;
    choice->more_cards = 0;
    return ASTRA_OK;
}

astra_status request_make(const astra_settings *given, request_terms terms,
                          const astra_observer *observer, astra_settings *request,
                          astra_error *error) {
    const astra_settings defaults = astra_settings_defaults();
    *request = given ? *given : defaults;
    TRY(settings_check(request, error));
    for (const astra_option *option = astra_settings_options(); option->name && terms.options;
         ++option)
        if (!astra_option_find(terms.options, option->name))
            option_copy(option, request, &defaults);
    TRY(arrays_take(request, error));
    if (terms.team && terms.team->size != 1)
        TRY(share_host(request, terms.team, error));
    request->threads = given_or(request->threads, host_cores());

    TRY(request_resolve_method(request, observer, error));
    if (terms.volume_path) {
        volume_spec volume = volume_spec_of(request);
        TRY(output_resolve(&volume, request->preview, terms.volume_path, observer, error));
        request->output_format = volume.format;
        memcpy(request->output_range, volume.range, sizeof volume.range);
    }
    return corrections_resolve(request, observer, error);
}
