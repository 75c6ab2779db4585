/* regex_syntax.h - PostgreSQL's regular expressions, rewritten for PCRE2. */
#pragma once

#include "base/error.h"
#include "data/type.h"

struct regex_options {
    uint8_t case_rule; /* enum case_rule, which also decides what a letter is. */
    bool ignores_case;
    bool dot_stops_at_lines;
    bool anchors_at_lines;
    bool is_expanded;
    bool is_literal;
};

struct regex_facts {
    bool prefers_shortest;
    bool has_back_reference;
};

/* Applies a letter of a function's flags, or of (?flags). False if there is none such. */
bool regex_set_option(struct regex_options *options, char letter);
/* The result needs PCRE2_UTF and PCRE2_DOTALL, and numbers its groups as the pattern does. */
MUST_CHECK bool regex_translate(struct slice pattern, struct regex_options options,
                                struct buffer *out, struct regex_facts *facts, struct error *err);
/* Appends the regular expression for a pattern of SIMILAR TO. */
MUST_CHECK bool regex_from_similar(struct slice pattern, struct slice escape, struct buffer *out,
                                   struct error *err);
