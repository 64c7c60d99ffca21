/* To go to a directory, libtiff first walks the whole chain of them, so a stack would cost the
 * square of its pages. Here it is shown a header in which the wanted directory is the first. */
#include "io/tiff/tiff.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* The link is the header's second half. libtiff reads a BigTIFF's in a call of its own. */
static void replace_link(page_reader *self, unsigned char *bytes, uint64_t count) {
    if (self->position == 0 && count >= 4) {
        self->is_big_endian = bytes[0] == 'M';
        self->is_big_tiff = bytes[2 + self->is_big_endian] == TIFF_VERSION_BIG;
    }
    const uint64_t size = self->is_big_tiff ? 8 : 4;
    for (uint64_t i = 0; i < size; ++i) {
        const uint64_t place = size + (self->is_big_endian ? size - 1 - i : i);
        if (place >= self->position && place < self->position + count)
            bytes[place - self->position] = (unsigned char)(self->directory >> 8 * i);
    }
}

static tmsize_t read_bytes(thandle_t handle, void *bytes, tmsize_t wanted) {
    page_reader *self = handle;
    tmsize_t count = 0;
    for (ssize_t more = 1; more > 0 && count < wanted; count += more)
        if ((more = TEMP_FAILURE_RETRY(pread(self->descriptor, (char *)bytes + count,
                                             (size_t)(wanted - count),
                                             (off_t)self->position + count))) < 0)
            return -1;
    replace_link(self, bytes, (uint64_t)count);
    self->position += (uint64_t)count;
    return count;
}

static tmsize_t refuse_write(thandle_t handle, void *bytes, tmsize_t count) {
    return -1;
}

static toff_t size_of(thandle_t handle) {
    struct stat found;
    return fstat(((page_reader *)handle)->descriptor, &found) == 0 ? (toff_t)found.st_size : 0;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
    page_reader *self = handle;
    const toff_t origin = whence == SEEK_END   ? size_of(self)
                          : whence == SEEK_CUR ? self->position
                                               : 0;
    return self->position = origin + offset;
}

static int close_reader(thandle_t handle) {
    return close(((page_reader *)handle)->descriptor);
}

bool tiff_open_page(tiff_file *file, const char *path, uint64_t directory) {
    TIFFOpenOptions *options = tiff_options(file);
    if (!options)
        return false;
    page_reader *self = &file->reader;
    *self = (page_reader){open(path, O_RDONLY | O_CLOEXEC), .directory = directory};
    if (self->descriptor < 0) {
        text_format(file->cause, sizeof file->cause, "%s", strerror(errno));
    } else {
        file->tiff = TIFFClientOpenExt(path, "rm", self, read_bytes, refuse_write, seek,
                                       close_reader, size_of, NULL, NULL, options);
        if (file->tiff)
            (void)TIFFSetFileno(file->tiff, self->descriptor); /* it gives the one before */
        else
            (void)close_reader(self); /* nothing was written */
    }
    TIFFOpenOptionsFree(options);
    return file->tiff != NULL;
}
