#include "core/core.h"

astra_status row_filter_create(astra_context *context, int64_t length, row_filter **filter,
                               astra_error *error) {
    return context->device->backend->create_filter(context->device, length, filter, error);
}

astra_status row_filter_load(row_filter *filter, const filter_plan *plan, astra_error *error) {
    return filter->load(filter, plan, error);
}

astra_status row_filter_apply(row_filter *filter, const astra_array *in, astra_array *out,
                              const astra_progress *progress, astra_error *error) {
    return filter->apply(filter, in->span, out->span, progress, error);
}

void row_filter_destroy(row_filter *filter) {
    if (filter)
        filter->destroy(filter);
}
