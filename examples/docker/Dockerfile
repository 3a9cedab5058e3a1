# An image that holds one executable. In examples/mix_release:
#
#     MIX_ENV=prod mix release
#     beamc build --target x86_64-linux,aarch64-linux,armv7-linux
#     docker buildx build -f ../docker/Dockerfile --platform linux/amd64,linux/arm64,linux/arm/v7 .
#
# Nothing runs while the image is built, so no emulator is needed.
FROM scratch AS amd64
COPY shop-x86_64-linux /shop

FROM scratch AS arm64
COPY shop-aarch64-linux /shop

FROM scratch AS arm
COPY shop-armv7-linux /shop

FROM ${TARGETARCH}
USER 65534:65534
ENTRYPOINT ["/shop"]
CMD ["start"]
