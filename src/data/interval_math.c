#include <math.h>

#include "data/interval.h"

enum {
    SECONDS_PER_DAY = 86400
};

static bool fail_range(struct error *err)
{
    error_set(err, ERROR_DATA, "interval out of range");
    return false;
}

bool interval_from_fields(__int128 months, __int128 days, __int128 micros, struct interval *out,
                          struct error *err)
{
    *out = (struct interval){(int32_t)months, (int32_t)days, (int64_t)micros};
    return (out->months == months && out->days == days && out->micros == micros) || fail_range(err);
}

bool interval_require_finite(struct interval interval, struct error *err)
{
    if (!interval_is_infinite(interval)) {
        return true;
    }
    fail_range(err);
    error_cause(err, "Weir does not compute with infinite intervals.");
    return false;
}

static double scaled(double number, double factor, bool divides)
{
    return divides ? number / factor : number * factor;
}

static double to_six_places(double number)
{
    return rint(number * 1e6) / 1e6;
}

/* PostgreSQL works in floating point here, so the order of these steps decides the last digit. */
bool interval_scale(struct interval interval, double factor, bool divides, struct interval *out,
                    struct error *err)
{
    if (divides && factor == 0) {
        error_set(err, ERROR_DATA, "division by zero");
        return false;
    }
    double months = scaled(interval.months, factor, divides);
    double days = scaled(interval.days, factor, divides);
    double spilt_days = to_six_places((months - trunc(months)) * DAYS_PER_MONTH);
    double spilt_seconds =
        to_six_places((days - trunc(days) + spilt_days - trunc(spilt_days)) * SECONDS_PER_DAY);
    double carried_days = trunc(spilt_seconds / SECONDS_PER_DAY);
    double micros = rint(scaled((double)interval.micros, factor, divides) +
                         (spilt_seconds - carried_days * SECONDS_PER_DAY) * 1e6);

    if (!(fabs(months) < 0x1p64 && fabs(days) < 0x1p64 && fabs(micros) < 0x1p64)) {
        return fail_range(err);
    }
    return interval_require_finite(interval, err) &&
           interval_from_fields((__int128)months,
                                (__int128)(trunc(days) + carried_days + trunc(spilt_days)),
                                (__int128)micros, out, err);
}
