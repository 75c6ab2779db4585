FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /weir
COPY Makefile ./
COPY packaging/package.mk packaging/
COPY src/api/console/console.mk src/api/console/
COPY tools/install-packages tools/
# Apart from the sources, so that changing those does not install the packages again.
RUN make build/packages/build build/packages/deb
COPY . .
RUN make deb

FROM debian:12-slim
COPY --from=build /weir/build/weir_*.deb /tmp/
# The user's id is fixed, so that volumes and pods can name it. curl is for the health check.
RUN useradd --uid 10001 --user-group --home-dir /var/lib/weir --shell /usr/sbin/nologin weir \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends /tmp/weir_*.deb curl locales \
    && localedef -i en_US -f UTF-8 en_US.UTF-8 \
    && chmod 755 /var/lib/weir \
    && rm -rf /tmp/weir_*.deb /var/lib/apt/lists/*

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
