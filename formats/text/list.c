/* Cuts a list into items, and leaves their numbers to number.c. */
#include "formats/text/list.h"

#include "formats/text/number.h"

/* A list that is being read. */
typedef struct list {
    span rest; /* Of what lies between the brackets. */
    bool is_json;
    char separator; /* ' ' stands for any run of padding. */
    char decimal_mark;
} list;

/* Some programs write each number of a list as a string, and NumPy 2 as np.float32(0.5). */
static span unwrap(span text)
{
    span call = text;
    if (span_drop_prefix(&text, "\""))
        span_drop_suffix(&text, "\"");
    else if (span_drop_prefix(&text, "'"))
        span_drop_suffix(&text, "'");
    else if (span_drop_prefix(&call, "np.") && span_take_until(&call, '(').length > 0 &&
             span_drop_prefix(&call, "(") && span_drop_suffix(&call, ")"))
        return call;
    return text;
}

bool list_is_meant(span text)
{
    if (!span_drop_prefix(&text, "[") && !span_drop_prefix(&text, "{"))
        return false;
    /* "[1] Smith et al." is prose. */
    const char *close = memchr(text.start, ']', text.length);
    if (close && close != text.start + text.length - 1)
        return false;
    text = span_trim(text);
    span first = {text.start, 0};
    while (first.length < text.length && !strchr(",; \t\n\\]}", text.start[first.length]))
        first.length++;
    return span_equals(text, "]") || number_is_meant(unwrap(first));
}

static bool remove_brackets(list *self, data_error *error)
{
    span text = self->rest;
    bool is_square = span_drop_prefix(&self->rest, "[");
    if (!is_square && (self->is_json || !span_drop_prefix(&self->rest, "{")))
        return data_fail(error, "'%.*s' is not a vector such as [1,2,3]", SPAN_EXCERPT(text));
    const char *closing = is_square ? "]" : "}";
    if (span_drop_suffix(&self->rest, closing)) {
        self->rest = self->is_json ? span_trim_space(self->rest) : span_trim(self->rest);
        return true;
    }
    span after = self->rest;
    span_take_until(&after, closing[0]);
    if (span_drop_prefix(&after, closing))
        return data_fail(error, "unexpected '%.*s' after the vector", SPAN_EXCERPT(after));
    return data_fail(error, "'%.*s' lacks its closing bracket", SPAN_EXCERPT(text));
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

/* Semicolons come before commas, which are then decimal marks; and commas before spaces.
 * False if the commas could be either. */
static bool choose_punctuation(list *self)
{
    bool has_comma = memchr(self->rest.start, ',', self->rest.length);
    bool has_semicolon = memchr(self->rest.start, ';', self->rest.length);
    if (has_semicolon)
        self->separator = ';';
    else if (!has_comma)
        self->separator = ' ';
    if (has_semicolon && has_comma)
        self->decimal_mark = ',';
    return self->separator != ',' || !commas_are_ambiguous(self->rest);
}

static bool is_padding(const list *self, char character)
{
    /* MariaDB's INTO OUTFILE puts a backslash before each comma. */
    return is_space(character) || (character == '\\' && !self->is_json);
}

/* Removes the next item from the list, and leaves the separator after it. */
static span take_item(list *self)
{
    span *rest = &self->rest;
    while (rest->length > 0 && is_padding(self, rest->start[0]))
        span_take(rest, 1);
    span item;
    if (self->separator == ' ') {
        size_t length = 0;
        while (length < rest->length && !is_padding(self, rest->start[length]))
            length++;
        item = span_take(rest, length);
    } else {
        item = span_take_until(rest, self->separator);
    }
    while (item.length > 0 && is_padding(self, item.start[item.length - 1]))
        item.length--;
    return self->is_json ? item : unwrap(span_trim(item));
}

/* Returns whether another item must follow. */
static bool take_separator(list *self)
{
    if (self->rest.length == 0)
        return false;
    span_take(&self->rest, 1);
    return self->rest.length > 0 || self->is_json;
}

bool list_parse(span text, list_syntax syntax, float *values, size_t capacity, size_t *count,
                data_error *error)
{
    list self = {
        .rest = text, .is_json = syntax == LIST_JSON, .separator = ',', .decimal_mark = '.'};
    if (!remove_brackets(&self, error))
        return false;
    if (!self.is_json && !choose_punctuation(&self))
        return data_fail(error, "'%.*s' may have decimal commas; write decimal points",
                         SPAN_EXCERPT(text));
    *count = 0;
    for (bool has_more = self.rest.length > 0; has_more; has_more = take_separator(&self)) {
        span item = take_item(&self);
        float value = 0;
        const char *cause = number_parse(item, self.decimal_mark, &value);
        if (cause)
            return data_fail(error, "component %zu, '%.*s', %s", *count, SPAN_EXCERPT(item), cause);
        if (*count < capacity)
            values[*count] = value;
        ++*count;
    }
    return true;
}
