/* The table of options, and the request that is made from it. */
#include "internal.h"
#include "options/option.h"

#define FOR_EACH_OPTION(option)                                                                    \
    for (const astra_option *(option) = astra_settings_options(); (option)->name; ++(option))

static astra_settings request_of(astra_settings given) {
    astra_settings request;
    warnings[0] = '\0';
    OK(request_make(&given, (request_terms){.volume_path = "out.h5"}, &LISTENER, &request, &error));
    return request;
}

START_TEST(any_value_reads_back_from_its_text) {
    FOR_EACH_OPTION (option) {
        astra_settings set = astra_settings_defaults(), read = set;
        int changes = 0;
        for (int i = 0; set_example(option, i, &set); ++i) {
            char text[OPTION_TEXT_SIZE];
            astra_option_format(option, &set, text, sizeof text);
            if (!option_is_set(option, &set))
                continue;
            ++changes;
            OK(astra_option_parse(option, text, &read, &error));
            ck_assert_msg(option_is_same(option, &set, &read), "--%s %s", option->name, text);
        }
        ck_assert_msg(changes > 0, "no example suits --%s", option->name);
    }
}

START_TEST(no_two_share_a_name_or_a_field) {
    const astra_option *all = astra_settings_options();
    FOR_EACH_OPTION (option) {
        ck_assert_ptr_eq(astra_option_find(all, option->name), option);
        astra_settings settings = astra_settings_defaults();
        for (int i = 0; !option_is_set(option, &settings); ++i)
            ck_assert(set_example(option, i, &settings));
        FOR_EACH_OPTION (other)
            ck_assert_msg(option_is_set(other, &settings) == (other == option), "--%s and --%s",
                          option->name, other->name);
    }
}

START_TEST(what_a_method_cannot_use_is_dropped_with_a_warning) {
    int dropped = 0;
    FOR_EACH_OPTION (option) {
        if (!(option_needs(option) & ~method_of((astra_algorithm)_i)->features))
            continue;
        astra_settings given = astra_settings_defaults(), request;
        given.algorithm = (astra_algorithm)_i;
        for (int i = 0; set_example(option, i, &given); ++i) {
            warnings[0] = '\0';
            if (!option_is_set(option, &given) ||
                request_make(&given, (request_terms){0}, &LISTENER, &request, NULL) != ASTRA_OK)
                continue;
            const bool names_own_prior =
                given.prior && prior_named(given.prior) == method_of((astra_algorithm)_i)->prior;
            ck_assert_msg(!option_is_set(option, &request), "--%s stays", option->name);
            ck_assert_msg(names_own_prior || strstr(warnings, option->name), "--%s", option->name);
            ++dropped;
        }
    }
    ck_assert_int_gt(dropped, 0);
}

START_TEST(a_warning_names_the_methods_that_have_the_use) {
    request_of(settings_with("algorithm=cgls filter=hann"));
    ck_assert_ptr_nonnull(strstr(warnings, "--filter has no effect: it is for --algorithm fbp"));
    request_of(settings_with("algorithm=cgls filter=hann init=fbp"));
    ck_assert_str_eq(warnings, "");
    request_of(settings_with("algorithm=lbfgs prior=tikhonov huber-delta=1"));
    ck_assert_ptr_nonnull(strstr(warnings, "it is for --prior huber"));
}

START_TEST(a_request_is_its_own_request) {
    static const char *const WORDS[] = {"", "algorithm=tv rings=auto zingers=true",
                                        "algorithm=lbfgs output-type=uint16 min=0 subsets=4"};
    for (int i = 0; i < COUNT_OF(WORDS); ++i) {
        const astra_settings once = request_of(settings_with(WORDS[i])), twice = request_of(once);
        ck_assert_str_eq(warnings, "");
        FOR_EACH_OPTION (option)
            ck_assert_msg(option_is_same(option, &once, &twice), "--%s", option->name);
    }
}

START_TEST(values_that_contradict_are_refused) {
    static const char *const CASES[][2] = {{"min=2 max=1", "--min (2) is above --max"},
                                           {"algorithm=sirt relaxation=2", "--relaxation"},
                                           {"algorithm=cgls tolerance=1", "--tolerance"},
                                           {"parts=2 compression=gzip", "--parts"},
                                           {"output-format=tiff compression=lzf", "takes gzip"}};
    for (int i = 0; i < COUNT_OF(CASES); ++i) {
        astra_settings given = settings_with(CASES[i][0]), request;
        REFUSED(
            request_make(&given, (request_terms){.volume_path = "out.h5"}, NULL, &request, &error),
            CASES[i][1]);
    }
}

void add_option_tests(Suite *suite) {
    int methods = 0;
    while (method_of((astra_algorithm)methods))
        ++methods;
    TCase *tests = add_case_with_files(suite, "options");
    tcase_add_test(tests, any_value_reads_back_from_its_text);
    tcase_add_test(tests, no_two_share_a_name_or_a_field);
    tcase_add_loop_test(tests, what_a_method_cannot_use_is_dropped_with_a_warning, 0, methods);
    tcase_add_test(tests, a_warning_names_the_methods_that_have_the_use);
    tcase_add_test(tests, a_request_is_its_own_request);
    tcase_add_test(tests, values_that_contradict_are_refused);
}
