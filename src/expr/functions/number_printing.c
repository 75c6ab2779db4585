/* to_char for numbers: digits, a point, groups, a sign and literal text. */
#include <float.h>
#include <math.h>

#include "data/numeric_math.h"
#include "data/scanner.h"
#include "expr/characters.h"
#include "expr/functions/family.h"

enum {
    MOST_DIGITS = 1000
};

struct number_template {
    struct slice rest;
    bool is_quoted;
};

/* What a template says as a whole. Digits are counted from its first. */
struct layout {
    int whole_digits;
    int fraction_digits;
    int first_zero; /* From here on zeros are shown. */
    int last_zero;  /* Up to here FM keeps them. */
    bool has_point;
    bool is_compact;
    char sign; /* 'S' before the digits, 's' after them, 'M' for MI, or NUL. */
};

static bool scan_keyword(struct slice *text, const char *keyword)
{
    size_t length = strlen(keyword);

    return text->length >= length && strncasecmp(text->data, keyword, length) == 0 &&
           scan_take(text, length).length;
}

/* One of 9 0 . , S, M for MI, F for FM, ? for what Weir lacks, ' for a literal, or NUL at the end.
 */
static char next_symbol(struct number_template *template, struct slice *literal)
{
    static const struct {
        const char *keyword;
        char symbol;
    } keywords[] = {{"9", '9'},  {"0", '0'},  {".", '.'},  {"D", '.'},    {",", ','},
                    {"G", ','},  {"FM", 'F'}, {"MI", 'M'}, {"SG", '?'},   {"SP", '?'},
                    {"S", 'S'},  {"B", '?'},  {"C", '?'},  {"EEEE", '?'}, {"L", '?'},
                    {"PL", '?'}, {"PR", '?'}, {"RN", '?'}, {"TH", '?'},   {"V", '?'}};
    struct slice *rest = &template->rest;

    while (scan_character(rest, '"')) {
        template->is_quoted = !template->is_quoted;
    }
    for (size_t i = 0; !template->is_quoted && i < COUNT_OF(keywords); i++) {
        if (scan_keyword(rest, keywords[i].keyword)) {
            *literal = slice_of(keywords[i].keyword);
            return keywords[i].symbol;
        }
    }
    if (rest->length > 1 && rest->data[0] == '\\' &&
        (template->is_quoted || rest->data[1] == '"')) {
        scan_take(rest, 1);
    }
    *literal = scan_take(rest, characters_first(*rest, 1).length);
    return literal->length ? '\'' : '\0';
}

static bool read_layout(struct slice text, struct layout *out, struct error *err)
{
    struct number_template template = {.rest = text};
    struct slice literal;

    *out = (struct layout){.first_zero = MOST_DIGITS, .last_zero = -1};
    for (char symbol; (symbol = next_symbol(&template, &literal));) {
        int digits = out->whole_digits + out->fraction_digits;
        bool is_sign = symbol == 'S' || symbol == 'M';
        bool is_digit = symbol == '9' || symbol == '0';

        if (symbol == '?' || digits == MOST_DIGITS || (symbol == '.' && out->has_point) ||
            (is_sign && out->sign) || (is_digit && out->sign == 's')) {
            error_set(err, ERROR_UNSUPPORTED,
                      "\"%.*s\" is not supported there in a template for a number",
                      SLICE_ARGUMENTS(literal));
            error_hint(err,
                       "Use 9, 0, a point, commas, FM, one S or MI, and text in double quotes.");
            return false;
        }
        if (symbol == '0') {
            out->first_zero =
                digits < out->first_zero && !out->has_point ? digits : out->first_zero;
            out->last_zero = digits;
        }
        *(out->has_point ? &out->fraction_digits : &out->whole_digits) += is_digit;
        out->has_point = out->has_point || symbol == '.';
        out->is_compact = out->is_compact || symbol == 'F';
        out->sign = (char)(!is_sign ? out->sign : symbol == 'S' && digits ? 's' : symbol);
    }
    return true;
}

/* With its sign, and as many digits after the point as the layout has or the type can tell. */
static bool round_to_layout(const struct call *call, struct layout *layout, struct slice *out)
{
    struct value value = call->arguments[0];
    struct buffer *text = workbench_text();

    if (value.kind == VALUE_FLOAT) {
        int spare =
            (call_type(call, 0)->id == TYPE_REAL ? FLT_DIG : DBL_DIG) -
            (int)strlen(isinf(value.real) ? "Infinity"
                                          : arena_printf(call->arena, "%.0f", fabs(value.real)));

        layout->fraction_digits = spare < 0                         ? 0
                                  : spare < layout->fraction_digits ? spare
                                                                    : layout->fraction_digits;
        if (isfinite(value.real)) {
            buffer_printf(text, "%.*f", layout->fraction_digits, value.real);
        } else {
            value_print(call_type(call, 0), &value, text);
        }
    } else {
        value = value.kind == VALUE_INTEGER ? numeric_from_integer(value.integer) : value;
        if (!numeric_round(&value, layout->fraction_digits, ROUND_NEAREST, call->arena, &value,
                           call->err)) {
            return false;
        }
        numeric_print(&value, text);
    }
    *out = arena_copy(call->arena, buffer_slice(text));
    return true;
}

struct printer {
    struct layout layout;
    struct slice
        digits; /* Still to be written, without the sign. Empty if the number is too long. */
    bool is_negative;
    bool overflows;
    bool has_begun;
    int position;
    int first;     /* The position of the number's first digit. */
    int shown_end; /* FM drops the zeros from here on. */
    struct buffer *out;
};

static void begin_number(struct printer *printer)
{
    const struct layout *layout = &printer->layout;

    if (!printer->has_begun &&
        (layout->sign == 'S' || (!layout->sign && (printer->is_negative || !layout->is_compact)))) {
        buffer_append_byte(printer->out, printer->is_negative ? '-' : layout->sign ? '+' : ' ');
    }
    printer->has_begun = true;
}

static void print_digit(struct printer *printer)
{
    const struct layout *layout = &printer->layout;
    int position = printer->position++;

    if (position < printer->first && position < layout->first_zero) {
        buffer_append(printer->out, " ", !layout->is_compact);
    } else if (position < layout->whole_digits + layout->fraction_digits) {
        struct slice digit = printer->overflows ? slice_of("#")
                             : position < printer->first
                                 ? slice_of("0")
                                 : scan_take(&printer->digits, printer->digits.length > 0);

        begin_number(printer);
        buffer_append(printer->out, digit.data, position < printer->shown_end ? digit.length : 0);
    }
}

static bool is_before_point(char character)
{
    return character != '.';
}

static struct printer start_printer(struct layout layout, struct slice number)
{
    bool is_negative = scan_sign(&number);
    struct printer printer = {
        .layout = layout, .is_negative = is_negative, .digits = number, .out = workbench_text()};
    int whole = (int)scan_while(&number, is_before_point).length;

    /* A lone zero before the point is not shown. */
    if (layout.has_point && layout.whole_digits && whole == 1 && printer.digits.data[0] == '0') {
        scan_take(&printer.digits, 1);
        whole = 0;
    }
    printer.overflows = whole > layout.whole_digits;
    printer.first = printer.overflows ? 0 : layout.whole_digits - whole;
    printer.shown_end = layout.whole_digits + layout.fraction_digits;
    while (layout.is_compact && !printer.overflows && number.length > 1 &&
           number.data[--number.length] == '0' && printer.shown_end > layout.last_zero + 1) {
        printer.shown_end--;
    }
    /* If nothing follows the point, that zero is all there is. */
    if (whole == 0 && layout.is_compact && printer.shown_end == layout.whole_digits &&
        layout.first_zero >= layout.whole_digits) {
        printer.layout.first_zero = layout.whole_digits - 1;
    }
    return printer;
}

static bool print(const struct call *call, struct value *out)
{
    struct number_template template = {.rest = call_slice(call, 1)};
    struct layout layout;
    struct slice text;

    if (!read_layout(template.rest, &layout, call->err) || !round_to_layout(call, &layout, &text)) {
        return false;
    }
    struct printer printer = start_printer(layout, text);
    const char *minus = printer.is_negative ? "-" : layout.is_compact ? "" : " ";

    for (char symbol; (symbol = next_symbol(&template, &text));) {
        if (symbol == '9' || symbol == '0') {
            print_digit(&printer);
        } else if (symbol == '.') {
            begin_number(&printer);
            buffer_append(printer.out, ".",
                          printer.overflows || scan_character(&printer.digits, '.'));
        } else if (symbol == ',') {
            buffer_append_text(printer.out, printer.has_begun ? "," : layout.is_compact ? "" : " ");
        } else if (symbol == 'M' || (symbol == 'S' && layout.sign == 's')) {
            buffer_append_text(printer.out, symbol == 'S' && !printer.is_negative ? "+" : minus);
        } else if (symbol == '\'') {
            buffer_append_slice(printer.out, text);
        }
    }
    return call_return_copy(call, printer.out, out);
}

static bool check_template(const struct expr *expr, struct arena *arena, struct error *err)
{
    struct layout layout;

    (void)arena;
    return expr->arguments[1]->kind != EXPR_CONSTANT ||
           read_layout(value_slice(&expr->arguments[1]->constant), &layout, err);
}

#define TO_CHAR(type)                                                                              \
    {                                                                                              \
        .name = "to_char", .parameters = {type, TYPE_TEXT}, .result = TYPE_TEXT, .eval = print,    \
        .check = check_template                                                                    \
    }

const struct function number_printing_functions[] = {
    TO_CHAR(TYPE_INTEGER), TO_CHAR(TYPE_BIGINT), TO_CHAR(TYPE_NUMERIC),
    TO_CHAR(TYPE_REAL),    TO_CHAR(TYPE_DOUBLE), {0},
};
