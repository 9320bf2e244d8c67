# From the repository's root: docker build -f deploy/Dockerfile -t sluice:0.1.0 .
FROM debian:bookworm-slim AS build
WORKDIR /source
COPY scripts/install-packages scripts/
RUN scripts/install-packages build package
COPY . .
RUN scripts/build && deploy/image-root build/sluice /image

# The program and its libraries, with no shell. It writes only to `state_dir` and to its Unix sockets.
FROM scratch
COPY --from=build /image /
USER 65532:65532
ENTRYPOINT ["/usr/bin/sluice"]
CMD ["run", "/etc/sluice/sluice.yaml"]
