# docs/operations.md says how to run the image, and how to give it its first user.
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
# With .git, from which the go command takes the version.
COPY . .
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -buildvcs=true -trimpath -ldflags '-s -w' -o /image/usr/bin/gannet ./cmd/gannet
# The authorities are for links to other brokers over TLS.
RUN install -D -m 644 -t /image/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt && mkdir -p /state/gannet

FROM scratch
COPY --from=build /image /
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /state /var/lib
USER 65532:65532
# Loopback cannot be reached from outside a container. So without a user the broker refuses to start, and says how to add one.
ENV PATH=/usr/bin GANNET_DATA=/var/lib/gannet GANNET_LISTEN=:7420 GANNET_HTTP=:7421
VOLUME /var/lib/gannet
EXPOSE 7420 7420/udp 7421 7422
ENTRYPOINT ["gannet"]
CMD ["serve"]
