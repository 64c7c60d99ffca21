/* FITS files, whose first image is a frame or a stack of them. */
#include "io/readers/readers.h"
#include "io/text/text.h"

#include <fitsio.h>

typedef struct fits_image {
    fitsfile *file;
    long long sizes[3]; /* columns, rows and frames */
    const char *type;   /* once it is scaled */
} fits_image;

/* CFITSIO's messages pile up in a list of its own. */
static void image_close(fits_image *image) {
    int status = 0;
    if (image->file)
        (void)fits_close_file(image->file, &status); /* it was only read */
    fits_clear_errmsg();
}

static astra_status refuse(const char *path, int status, astra_error *error) {
    char cause[FLEN_STATUS];
    fits_get_errstatus(status, cause);
    return FAIL(error, ASTRA_BAD_INPUT, "%s is cut short or damaged, or is no FITS image (%s)",
                path, cause);
}

static const char *type_named(int code) {
    static const struct {
        int code;
        const char *name;
    } TYPES[] = {{BYTE_IMG, "uint8"},     {SBYTE_IMG, "int8"},       {USHORT_IMG, "uint16"},
                 {SHORT_IMG, "int16"},    {ULONG_IMG, "uint32"},     {LONG_IMG, "int32"},
                 {LONGLONG_IMG, "int64"}, {ULONGLONG_IMG, "uint64"}, {FLOAT_IMG, "float32"}};
    for (int i = 0; i < COUNT_OF(TYPES); ++i)
        if (TYPES[i].code == code)
            return TYPES[i].name;
    return "float64";
}

/* CFITSIO's other ways of opening take a name for a URL, or for a command in brackets. */
static astra_status image_open(const char *path, fits_image *image, astra_error *error) {
    int status = 0, axes = 0, type = 0;
    fits_open_diskfile(&image->file, path, READONLY, &status);
    if (fits_get_img_dim(image->file, &axes, &status) == 0 && axes == 0) /* it is in an extension */
        fits_movrel_hdu(image->file, 1, NULL, &status);
    image->sizes[2] = 1;
    fits_get_img_paramll(image->file, 3, NULL, &axes, image->sizes, &status);
    fits_get_img_equivtype(image->file, &type, &status);
    if (status != 0)
        return refuse(path, status, error);
    image->type = type_named(type);
    REQUIRE((axes == 2 || axes == 3) && image->sizes[2] >= 1 && image->sizes[2] <= MOST_FRAMES,
            error, "%s: NAXIS is %d; frames need 2, or 3 for a stack of up to %d", path, axes,
            MOST_FRAMES);
    return ASTRA_OK;
}

/* The first file that is opened gives the store its frames' size and type. */
static astra_status check_image(frame_store *store, const char *path, const fits_image *image,
                                int64_t files, astra_error *error) {
    if (!store->type[0]) {
        store->sizes[0] = files * image->sizes[2];
        store->sizes[1] = image->sizes[1];
        store->sizes[2] = image->sizes[0];
        store->holds_words = strcmp(image->type, "uint16") == 0;
        text_format(store->type, sizeof store->type, "%s", image->type);
        TRY(store_check(store, error));
    }
    REQUIRE(files * image->sizes[2] == store->sizes[0] && image->sizes[1] == store->sizes[1] &&
                image->sizes[0] == store->sizes[2] && strcmp(image->type, store->type) == 0,
            error,
            "%s is %lld x %lld x %lld of %s, unlike the first of %s; move it away, or pick the "
            "files with a quoted glob",
            path, image->sizes[2], image->sizes[1], image->sizes[0], image->type, store->file);
    return ASTRA_OK;
}

static astra_status read_frame(frame_store *self, int64_t frame, const row_choice box[3],
                               box_target out, astra_error *error) {
    const int64_t each = self->sizes[0] / self->files.count;
    const char *path = self->files.names[frame / each];
    SCOPED(image_close) fits_image image = {0};
    TRY(image_open(path, &image, error));
    TRY(check_image(self, path, &image, self->files.count, error));
    int status = 0;
    for (int64_t row = 0; row < box[1].count && status == 0; ++row) {
        long first[] = {box[2].first + 1, box[1].first + row * box[1].step + 1, frame % each + 1},
             last[] = {first[0] + box[2].count - 1, first[1], first[2]}, steps[] = {1, 1, 1};
        fits_read_subset(image.file, out.takes_words ? TUSHORT : TFLOAT, first, last, steps, NULL,
                         target_at(out, 0, row, 0), NULL, &status);
    }
    return status == 0 ? ASTRA_OK : refuse(path, status, error);
}

static astra_status store_read(frame_store *self, const row_choice box[3], box_target out,
                               read_space *space, astra_error *error) {
    for (int64_t i = 0; i < box[0].count; ++i) {
        box_target one = out;
        one.data = target_at(out, i, 0, 0);
        TRY(read_frame(self, box[0].first + i * box[0].step, box, one, error));
    }
    return ASTRA_OK;
}

static void store_close(frame_store *self) {
    names_release(&self->files);
    free(self);
}

/* A file's last pixel shows at once whether it is cut short. */
static astra_status open_frames(const char *name, char *const *paths, int64_t count,
                                const astra_settings *settings, frame_store **made,
                                astra_error *error) {
    REQUIRE(fits_is_reentrant(), error, "%s: FITS needs a CFITSIO that was built for threads",
            name);
    ALLOCATE(*made, 1, error);
    frame_store *self = *made;
    *self = (frame_store){store_read,         NULL,     store_close, .axes = FRAME_ORDER,
                          .chunk = {1, 1, 1}, .gain = 1};
    store_name_files(self, name, paths, count);
    for (int64_t i = 0; i < count; ++i) {
        TRY(names_add(&self->files, paths[i], error));
        SCOPED(image_close) fits_image image = {0};
        TRY(image_open(paths[i], &image, error));
        TRY(check_image(self, paths[i], &image, count, error));
        int status = 0;
        if (fits_read_pixll(image.file, TDOUBLE, image.sizes, 1, NULL, &(double){0}, NULL,
                            &status) != 0)
            return refuse(paths[i], status, error);
    }
    return ASTRA_OK;
}

static bool probe(const char *path) {
    return has_suffix(path, ".fits") || has_suffix(path, ".fit") || has_suffix(path, ".fts");
}

const scan_reader FITS_READER = {
    {"FITS frames", "FITS sinograms"}, ".fits", probe, read_image_files, open_frames};
