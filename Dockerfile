FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /weir
COPY Makefile ./
COPY tools/install-packages tools/
# Apart from the sources, so that changing those does not install the packages again.
RUN make build/packages/build
COPY src src
COPY connectors connectors
RUN make && strip build/weir

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl libbz2-1.0 libc6 libcurl4 \
        libgcc-s1 libgmp10 libhiredis0.14 libicu72 libjansson4 libjemalloc2 liblz4-1 libmariadb3 \
        libmicrohttpd12 libpcre2-8-0 libpq5 librdkafka1 libsnappy1v5 libsqlite3-0 libssl3 \
        libedit2 libodbc2 libodbcinst2 libstdc++6 libxxhash0 libzstd1 zlib1g locales tzdata \
    && localedef -i en_US -f UTF-8 en_US.UTF-8 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/weir weir \
    && install -d -o weir -g weir /var/lib/weir
COPY --from=build /weir/build/weir /usr/local/bin/weir

# Inside a container only a published port is reachable, so listen on every interface.
ENV WEIR_DATA_DIR=/var/lib/weir/data \
    WEIR_LISTENERS=http://0.0.0.0:8083 \
    WEIR_KSQL_LISTENERS=http://0.0.0.0:8088
USER 10001
VOLUME /var/lib/weir
EXPOSE 8083 8088
HEALTHCHECK --interval=10s CMD ["curl", "-fsS", "http://127.0.0.1:8088/healthcheck"]
ENTRYPOINT ["weir"]
CMD ["serve"]
