# One static binary, from scratch, not root.
#
#   docker buildx build --platform linux/amd64,linux/arm64 .
#
# With `--target prebuilt` it pulls and compiles nothing, and takes the files in dist/ARCH
# that scripts/image-binary wrote.
ARG RUST_IMAGE=docker.io/library/rust:1.95-bookworm

FROM scratch AS empty
LABEL org.opencontainers.image.title="nodemuster" \
      org.opencontainers.image.description="Finds the platform daemons that are missing from Kubernetes nodes, and says why"
# A number, since the kubelet cannot tell from a name that the user is not root.
USER 65532:65532
EXPOSE 9742
ENTRYPOINT ["/nodemuster"]

FROM empty AS prebuilt
ARG TARGETARCH
# The mode does not survive every way of passing a file between CI jobs.
COPY --chmod=755 dist/$TARGETARCH/nodemuster /nodemuster
COPY --chmod=644 dist/$TARGETARCH/THIRD-PARTY-NOTICES /

# Cross-compiles, which is many times faster than emulating the target.
FROM --platform=$BUILDPLATFORM $RUST_IMAGE AS build
ARG TARGETARCH
RUN apt-get update && apt-get install --yes --no-install-recommends jq \
    $([ "$TARGETARCH" = "$(dpkg --print-architecture)" ] || echo "crossbuild-essential-$TARGETARCH")
WORKDIR /src
COPY . .
RUN scripts/image-binary "$TARGETARCH" && cp -r "dist/$TARGETARCH" /image

FROM empty
COPY --from=build /image /
