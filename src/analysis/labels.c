#include "analysis/stages.h"

static astra_status check_new(const astra_context *context, astra_shape shape,
                              astra_labels **labels, astra_error *error) {
    REQUIRE(labels, error, "the place for the new labels is NULL");
    *labels = NULL;
    REQUIRE(context, error, "the new labels' context is NULL");
    TRY(shape_check(ASTRA_VOLUME, shape, error));
    return lattice_check(shape, error);
}

astra_status astra_labels_create(astra_context *context, astra_shape shape, astra_labels **labels,
                                 astra_error *error) {
    TRY(check_new(context, shape, labels, error));
    astra_array *bits = NULL;
    TRY(array_create_dense(context, shape, &bits, error));
    *labels = (astra_labels *)bits;
    return ASTRA_OK;
}

astra_status astra_labels_wrap(astra_context *context, astra_shape shape, int32_t *memory,
                               astra_labels **labels, astra_error *error) {
    TRY(check_new(context, shape, labels, error));
    astra_array *bits = NULL;
    TRY(astra_array_wrap(context, ASTRA_VOLUME, shape, (astra_memory){(float *)memory}, &bits,
                         error));
    *labels = (astra_labels *)bits;
    return ASTRA_OK;
}

void astra_labels_destroy(astra_labels *labels) {
    astra_array_destroy((astra_array *)labels);
}

astra_status astra_labels_upload(astra_labels *labels, const int32_t *values, astra_error *error) {
    REQUIRE_GIVEN(labels, error);
    return astra_array_upload(&labels->bits, (const float *)values, error);
}

astra_status astra_labels_download(const astra_labels *labels, int32_t *values,
                                   astra_error *error) {
    REQUIRE_GIVEN(labels, error);
    return astra_array_download(&labels->bits, (float *)values, error);
}

astra_status check_labelling(const workspace *work, const astra_labels *labels,
                             const astra_labels *markers, const astra_array *given_mask,
                             span *mask) {
    REQUIRE(labels, work->error, "the labels must not be NULL");
    TRY(workspace_check(work, "the markers", markers ? &markers->bits : NULL));
    TRY(array_as_operand(given_mask, work->input, "the mask", mask, work->error));
    TRY(workspace_check_output(work, "the labels", &labels->bits, given_mask));
    return workspace_check_output(work, "the labels", &labels->bits,
                                  markers ? &markers->bits : NULL);
}
