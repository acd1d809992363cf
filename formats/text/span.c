/* Trims and compares spans, alike in every locale. */
#include "formats/text/span.h"

#include "formats/support/data_error.h"

span span_trim_space(span text)
{
    span_skip_space(&text);
    while (text.length > 0 && is_space(text.start[text.length - 1]))
        text.length--;
    return text;
}

static bool is_visible_ascii(char character)
{
    return (unsigned char)character > ' ' && (unsigned char)character < 0x7f;
}

span span_trim(span text)
{
    /* "\xa0" alone is the no-break space of Windows' code pages. */
    static const char *const blanks[] = {
        " ", "\t", "\n", "\xc2\xa0", BYTE_ORDER_MARK, "\xe2\x80\x8b", "\xe2\x80\xaf", "\xa0"};
    for (size_t i = 0; i < COUNT_OF(blanks) && text.length > 0;) {
        if (is_visible_ascii(text.start[0]) && is_visible_ascii(text.start[text.length - 1]))
            break;
        i = span_drop_prefix(&text, blanks[i]) || span_drop_suffix(&text, blanks[i]) ? 0 : i + 1;
    }
    return text;
}

/* Not strncasecmp(), which in a Turkish locale tells "KIB" from "kib". */
bool span_equals(span text, const char *word)
{
    if (text.length != strlen(word))
        return false;
    for (size_t i = 0; i < text.length; i++)
        if (lower_case(text.start[i]) != lower_case(word[i]))
            return false;
    return true;
}

bool span_is_one_of(span text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (span_equals(text, words[i]))
            return true;
    return false;
}
