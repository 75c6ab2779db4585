#include "api/cluster/peer_tls.h"

static struct peer_tls listeners[PEER_CONNECT + 1];

void peer_tls_set(enum peer_listener listener, struct peer_tls tls)
{
    listeners[listener] = tls;
}

const char *peer_tls_scheme(enum peer_listener listener)
{
    return listeners[listener].is_used ? "https" : "http";
}

const char *peer_tls_apply(enum peer_listener listener, CURL *transfer)
{
    const struct peer_tls *tls = &listeners[listener];

    if (tls->authorities) {
        curl_easy_setopt(transfer, CURLOPT_CAINFO, tls->authorities);
        curl_easy_setopt(transfer, CURLOPT_CAPATH, NULL);
    }
    return peer_tls_scheme(listener);
}
