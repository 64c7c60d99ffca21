#include "io/text/text.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>

astra_status text_open(const char *path, int most_mib, text_file *file, astra_error *error) {
    static const char MARK[] = "\xef\xbb\xbf";
    *file = (text_file){path};
    struct stat found;
    REQUIRE(stat(path, &found) == 0, error, "%s: %s", path, strerror(errno));
    REQUIRE(S_ISREG(found.st_mode), error, "%s: not a file; give a text file", path);
    REQUIRE(found.st_size <= (int64_t)most_mib << 20, error,
            "%s is over the limit of %d MiB for such a text file; check the name", path, most_mib);
    file->size = found.st_size;
    ALLOCATE(file->bytes, file->size + 1, error);
    FILE *stream = fopen(path, "rbe");
    REQUIRE(stream, error, "%s: %s", path, strerror(errno));
    const bool whole = fread(file->bytes, 1, (size_t)file->size, stream) == (size_t)file->size;
    if (fclose(stream) != 0 || !whole)
        return FAIL(error, ASTRA_IO_FAILED, "cannot read %s: %s", path, strerror(errno));
    REQUIRE(strlen(file->bytes) == (size_t)file->size, error,
            "%s is not plain text; if it is UTF-16, save it as UTF-8", path);
    file->rest = file->bytes + (strncmp(file->bytes, MARK, strlen(MARK)) == 0 ? strlen(MARK) : 0);
    return ASTRA_OK;
}

char *text_next_line(text_file *file) {
    if (!*file->rest)
        return NULL;
    char *line = file->rest, *end = line + strcspn(line, "\r\n");
    file->rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    ++file->line;
    return line;
}

char *trimmed(char *text, const char *characters) {
    text += strspn(text, characters);
    for (size_t end = strlen(text); end > 0 && strchr(characters, text[end - 1]); --end)
        text[end - 1] = '\0';
    return text;
}

bool has_suffix(const char *text, const char *suffix) {
    return strlen(text) >= strlen(suffix) &&
           strcasecmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool has_image_suffix(const char *text) {
    return fnmatch("*[!.].[[:alpha:]][[:alpha:]][[:alpha:]]?([[:alpha:]])", text, FNM_EXTMATCH) ==
           0;
}

decimal_commas commas_to_points(char *text, size_t length) {
    decimal_commas found = {0};
    for (size_t i = 1; i + 1 < length; ++i) {
        if (text[i] != ',' || !is_digit(text[i - 1]) || !is_digit(text[i + 1]))
            continue;
        size_t first = i;
        while (first > 0 && is_digit(text[first - 1]))
            --first;
        found.any = true;
        found.may_mark_thousands |=
            i - first <= 3 && text[first] != '0' && strspn(text + i + 1, "0123456789") == 3;
        text[i] = '.';
    }
    return found;
}
