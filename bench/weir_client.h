/* The least HTTP client that will do, so that its own time is small beside what it measures. */
#pragma once

#include <arpa/inet.h>
#include <string.h>
#include <sys/socket.h>

#include "replication.h"

static inline int connect_to_weir(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int weir = socket(AF_INET, SOCK_STREAM, 0);

    if (weir < 0 || connect(weir, (struct sockaddr *)&address, sizeof address) != 0) {
        die("could not connect to Weir on port", port);
    }
    return weir;
}

/* The body of a success, which lasts until the next call. */
static inline const char *weir_get(int weir, const char *path)
{
    static char text[8192];
    int length = snprintf(text, sizeof text, "GET %s HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", path);

    if (send(weir, text, (size_t)length, MSG_NOSIGNAL) != length) {
        die("could not send a request for", path);
    }
    for (size_t filled = 0;;) {
        ssize_t received = recv(weir, text + filled, sizeof text - 1 - filled, 0);

        if (received <= 0) {
            die("no answer to a request for", path);
        }
        filled += (size_t)received;
        text[filled] = '\0';
        const char *body = strstr(text, "\r\n\r\n");
        const char *header = strcasestr(text, "Content-Length:");

        if (body && header && strlen(body + 4) >= strtoul(strchr(header, ':') + 1, NULL, 10)) {
            if (!strstr(text, "HTTP/1.1 200")) {
                die("a request failed", text);
            }
            return body + 4;
        }
    }
}
