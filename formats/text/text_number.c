/* Checks a number's spelling itself, since strtof() would take hexadecimal, "nan" or a prefix. */
#include "formats/text/text_number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MAX_NUMBER_BYTES 400 /* Room for any double in "%f". */
#define UNICODE_MINUS "\xe2\x88\x92"

span span_of(const char *text)
{
    return (span){text, strlen(text)};
}

static bool drop_prefix(span *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (text->length < length || memcmp(text->start, prefix, length) != 0)
        return false;
    *text = (span){text->start + length, text->length - length};
    return true;
}

static bool drop_suffix(span *text, const char *suffix)
{
    size_t length = strlen(suffix);
    if (text->length < length || memcmp(text->start + text->length - length, suffix, length) != 0)
        return false;
    text->length -= length;
    return true;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool is_visible_ascii(char character)
{
    return (unsigned char)character > ' ' && (unsigned char)character < 0x7f;
}

span span_trim(span text)
{
    /* "\xa0" alone is the no-break space of Windows' code pages. */
    static const char *const blanks[] = {
        " ", "\t", "\n", "\xc2\xa0", "\xef\xbb\xbf", "\xe2\x80\x8b", "\xe2\x80\xaf", "\xa0"};
    for (size_t i = 0; i < COUNT_OF(blanks) && text.length > 0;) {
        if (is_visible_ascii(text.start[0]) && is_visible_ascii(text.start[text.length - 1]))
            break;
        i = drop_prefix(&text, blanks[i]) || drop_suffix(&text, blanks[i]) ? 0 : i + 1;
    }
    return text;
}

bool span_equals(span text, const char *word)
{
    return text.length == strlen(word) && strncasecmp(text.start, word, text.length) == 0;
}

bool span_is_one_of(span text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (span_equals(text, words[i]))
            return true;
    return false;
}

static size_t drop_digits(span *text)
{
    size_t count = 0;
    while (count < text->length && is_digit(text->start[count]))
        count++;
    *text = (span){text->start + count, text->length - count};
    return count;
}

/* Returns whether the sign was a minus. */
static bool drop_sign(span *text)
{
    return !drop_prefix(text, "+") && (drop_prefix(text, "-") || drop_prefix(text, UNICODE_MINUS));
}

number_shape number_inspect(span text)
{
    number_shape shape = {0};
    drop_sign(&text);
    bool leads_with_zero = text.length > 0 && text.start[0] == '0';
    size_t whole_digits = drop_digits(&text);
    if (drop_prefix(&text, "."))
        shape.mark = '.';
    else if (drop_prefix(&text, ","))
        shape.mark = ',';
    size_t fraction_digits = drop_digits(&text);
    bool has_exponent = drop_prefix(&text, "e") || drop_prefix(&text, "E");
    if (has_exponent && !drop_prefix(&text, "-"))
        drop_prefix(&text, "+");
    if ((has_exponent && drop_digits(&text) == 0) || text.length > 0 ||
        whole_digits + fraction_digits == 0 || (shape.mark == ',' && fraction_digits == 0))
        return (number_shape){0};
    shape.is_number = true;
    shape.is_whole = !shape.mark && !has_exponent;
    shape.may_be_grouped = fraction_digits == 3 && !has_exponent && !leads_with_zero &&
                           whole_digits >= 1 && whole_digits <= 3;
    return shape;
}

bool number_is_placeholder(span text)
{
    static const char *const words[] = {"nan",     "inf",   "infinity", "null",   "\\N",
                                        "none",    "na",    "n/a",      "#n/a",   "#value!",
                                        "#div/0!", "#num!", "#ref!",    "#name?", "#null!"};
    drop_sign(&text);
    return span_is_one_of(text, words, COUNT_OF(words));
}

bool span_is_words(span text)
{
    if (text.length == 0 || number_is_placeholder(text) || drop_prefix(&text, UNICODE_MINUS))
        return false;
    return !strchr("0123456789+-.,('[{", text.start[0]);
}

static const char *why_not_a_number(span text)
{
    if (text.length == 0)
        return "is empty, where a number is needed";
    if (number_is_placeholder(text))
        return "is not a finite number";
    if (span_equals(text, "..."))
        return "shows that the vector was shortened when it was printed";
    drop_sign(&text);
    if (drop_digits(&text) > 0 && text.length > 4 && strchr(",.' ", text.start[0])) {
        text = (span){text.start + 1, text.length - 1};
        if (drop_digits(&text) == 3 && (text.length == 0 || strchr(",.' ", text.start[0])))
            return "has a thousands separator; save the numbers without";
    }
    return "is not a number";
}

const char *number_parse(span text, char mark, float *value)
{
    number_shape shape = number_inspect(text);
    if (!shape.is_number)
        return why_not_a_number(text);
    if (shape.mark && shape.mark != mark)
        return mark == '.' ? "has a comma, but the decimal mark here is a point"
                           : "has a point, but the decimal mark here is a comma";
    if (text.length >= MAX_NUMBER_BYTES)
        return "has too many digits";
    bool is_negative = drop_sign(&text);
    char plain[MAX_NUMBER_BYTES];
    memcpy(plain, text.start, text.length);
    plain[text.length] = '\0';
    char *comma = strchr(plain, ',');
    if (comma)
        *comma = '.';
    float magnitude = strtof(plain, NULL);
    *value = is_negative ? -magnitude : magnitude;
    return isinf(magnitude) ? "is too large for a 32-bit float" : NULL;
}

/* NumPy's savetxt() writes 12 as 1.200000000000000000e+01, which has every digit. A spreadsheet's
 * 1.23457E+18 has lost some. */
static const char *parse_scientific_id(span text, size_t mantissa_length, uint64_t *id)
{
    char plain[MAX_NUMBER_BYTES];
    (void)snprintf(plain, sizeof plain, "%.*s", SPAN_EXCERPT(text));
    size_t digits = 0;
    for (size_t i = 0; i < mantissa_length; i++)
        digits += is_digit(text.start[i]);
    char *end;
    double value = strtod(plain, &end);
    if ((size_t)(end - plain) != text.length || value < 0 || value != floor(value) ||
        value > 0x1p53 || value >= pow(10, (double)digits))
        return "is an id with an exponent, so it may have been rounded; save ids as text";
    *id = (uint64_t)value;
    return NULL;
}

const char *id_parse(span text, uint64_t *id)
{
    number_shape shape = number_inspect(text);
    for (size_t i = 0; shape.is_number && i < text.length; i++)
        if (text.start[i] == 'e' || text.start[i] == 'E')
            return parse_scientific_id(text, i, id);
    span rest = text;
    size_t digits = drop_digits(&rest);
    /* A column of floats makes 7 into 7.0. But 7.000 may mean 7000. */
    if (!shape.may_be_grouped && (drop_prefix(&rest, ".0") || drop_prefix(&rest, ",0")))
        while (drop_prefix(&rest, "0"))
            continue;
    if (digits == 0 || rest.length > 0)
        return "is not an id, a whole number from 0 to 2^64 - 1";
    *id = 0;
    for (size_t i = 0; i < digits; i++) {
        unsigned digit = (unsigned)(text.start[i] - '0');
        if (*id > (UINT64_MAX - digit) / 10)
            return "is above the largest id, 2^64 - 1";
        *id = *id * 10 + digit;
    }
    return NULL;
}

/* Some programs write each number of a list as a string. */
static span unquote(span text)
{
    if (drop_prefix(&text, "\""))
        drop_suffix(&text, "\"");
    else if (drop_prefix(&text, "'"))
        drop_suffix(&text, "'");
    return text;
}

bool list_is_meant(span text)
{
    if (!drop_prefix(&text, "[") && !drop_prefix(&text, "{"))
        return false;
    /* "[1] Smith et al." is prose. */
    const char *close = memchr(text.start, ']', text.length);
    if (close && close != text.start + text.length - 1)
        return false;
    text = span_trim(text);
    span first = {text.start, 0};
    while (first.length < text.length && !strchr(",; \t\n\\]}", text.start[first.length]))
        first.length++;
    first = unquote(first);
    return span_equals(text, "]") || number_inspect(first).is_number ||
           number_is_placeholder(first);
}

static bool is_list_space(char character)
{
    /* MariaDB's INTO OUTFILE puts a backslash before each comma. */
    return character == ' ' || character == '\t' || character == '\n' || character == '\\';
}

/* Takes the next item off a list, with its separator. */
static span take_item(span *rest, char separator)
{
    const char *at = rest->start;
    const char *end = at + rest->length;
    while (at < end && is_list_space(*at))
        at++;
    span item = {at, 0};
    while (at < end && (separator == ' ' ? !is_list_space(*at) : *at != separator))
        at++;
    item.length = (size_t)(at - item.start);
    while (item.length > 0 && is_list_space(item.start[item.length - 1]))
        item.length--;
    at += at < end;
    *rest = (span){at, (size_t)(end - at)};
    return unquote(span_trim(item));
}

/* "[0,5, 1,5]" is two numbers with decimal commas, or four written untidily. */
static bool commas_are_ambiguous(span items)
{
    if (memchr(items.start, '.', items.length))
        return false;
    bool has_tight = false, has_spaced = false;
    for (size_t i = 0; i + 1 < items.length; i++) {
        has_tight |= items.start[i] == ',' && is_digit(items.start[i + 1]);
        has_spaced |= items.start[i] == ',' && items.start[i + 1] == ' ';
    }
    return has_tight && has_spaced;
}

bool list_parse(span text, float *values, size_t capacity, size_t *count, data_error *error)
{
    span rest = text;
    bool is_square = drop_prefix(&rest, "[");
    if (!is_square && !drop_prefix(&rest, "{"))
        return data_fail(error, "'%.*s' is not a vector such as [1,2,3]", SPAN_EXCERPT(text));
    if (!drop_suffix(&rest, is_square ? "]" : "}"))
        return data_fail(error, "'%.*s' lacks its closing bracket", SPAN_EXCERPT(text));
    rest = span_trim(rest);
    char separator = memchr(rest.start, ',', rest.length) ? ',' : ' ';
    char mark = '.';
    if (memchr(rest.start, ';', rest.length)) {
        mark = separator == ',' ? ',' : '.';
        separator = ';';
    }
    if (separator == ',' && commas_are_ambiguous(rest))
        return data_fail(error, "'%.*s' may have decimal commas; write decimal points",
                         SPAN_EXCERPT(text));
    for (*count = 0; rest.length > 0; ++*count) {
        span item = take_item(&rest, separator);
        float value = 0;
        const char *cause = number_parse(item, mark, &value);
        if (cause)
            return data_fail(error, "component %zu, '%.*s', %s", *count, SPAN_EXCERPT(item), cause);
        if (*count < capacity)
            values[*count] = value;
    }
    return true;
}

int name_means_id(span name)
{
    static const char *const words[] = {"ids", "rowid", "key", "pk", "index", "idx"};
    if (span_equals(name, "id"))
        return 2;
    if (span_is_one_of(name, words, COUNT_OF(words)))
        return 1;
    if (name.length < 3 || !span_equals((span){name.start + name.length - 2, 2}, "id"))
        return 0;
    const char *before = name.start + name.length - 3;
    bool is_camel_case = before[0] >= 'a' && before[0] <= 'z' && before[1] == 'I';
    return strchr("_- .", before[0]) || is_camel_case;
}

bool name_means_vector(span name)
{
    static const char *const words[] = {"vector", "embedding", "embeddings", "vec",
                                        "emb",    "values",    "v"};
    return span_is_one_of(name, words, COUNT_OF(words));
}
