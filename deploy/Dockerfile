# From the top of the repository: docker build -f deploy/Dockerfile -t mirapi .
FROM golang:1.27 AS build
WORKDIR /src
COPY . .
ARG VERSION=unknown
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    make build VERSION="$VERSION" && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/mirapi /usr/bin/mirapi
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
ENV MIRAPI_LISTEN=0.0.0.0:8080 MIRAPI_ADMIN_LISTEN=0.0.0.0:8081 MIRAPI_DATA_DIR=/data
EXPOSE 8080 8081
ENTRYPOINT ["/usr/bin/mirapi"]
CMD ["serve"]
